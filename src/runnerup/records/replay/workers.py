"""Spreads the calls over processes for the embedded model, and over threads for any other."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial
from itertools import islice

from runnerup.records.replay.deciding import Replayer, Results
from runnerup.records.replay.store import Packed
from runnerup.selection import UsageError
from runnerup.settings import Settings

DEFAULT_THREADS = 8
_BATCH = 256
_CALLS_WORTH_A_PROCESS = 250  # Starting one and loading the model takes about as long as these.
_BATCHES_AHEAD = 3


def replay_all(
    replayer: Replayer, calls: Iterator[Packed], count: int, concurrency: int | None
) -> Generator[Results, None, None]:
    """In the calls' order, with only a few batches in memory."""
    work: Callable[[Sequence[Packed]], Results] = replayer.replay
    pool: Executor
    if replayer.info.concurrency > 1:
        workers = concurrency or DEFAULT_THREADS
        pool, size = ThreadPoolExecutor(workers), _BATCH if replayer.decides_in_batches else 1
    else:
        workers = concurrency or max(min(_cores(), count // _CALLS_WORTH_A_PROCESS), 1)
        pool, size = ThreadPoolExecutor(1), _BATCH
        if workers > 1:
            # Not forked: this process has threads, and so has onnxruntime.
            pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
            work = partial(_replay_in_worker, replayer.settings)
    running: deque[Future[Results]] = deque()
    try:
        while batch := list(islice(calls, size)):
            running.append(pool.submit(work, batch))
            if len(running) >= workers * _BATCHES_AHEAD:
                yield from _awaited(running.popleft())
        while running:
            yield from _awaited(running.popleft())
    except BrokenProcessPool:
        raise UsageError(
            "a worker process was stopped, perhaps for want of memory; run this again with a "
            "lower --concurrency to resume"
        ) from None
    finally:
        replayer.stopping.set()
        pool.shutdown(cancel_futures=True)


def _awaited(batch: Future[Results]) -> Iterator[Results]:
    """With nothing, now and then, so that a slow model keeps no earlier decision from the disk."""
    while wait([batch], timeout=1).not_done:
        yield Results()
    yield batch.result()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """The pool's own workers would outlive a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


_replayer_for = cache(Replayer)


def _replay_in_worker(settings: Settings, batch: Sequence[Packed]) -> Results:
    return _replayer_for(settings).replay(batch)
