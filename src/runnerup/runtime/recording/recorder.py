"""Turns finished chat calls into spans on our threads, so that no exporter runs on the host's."""

from __future__ import annotations

import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Protocol

from runnerup.runtime import engine
from runnerup.runtime.limits import Limits
from runnerup.runtime.recording.backlog import Backlog
from runnerup.runtime.scope import call_owner, set_flag
from runnerup.support.diagnostics import Guard, warn
from runnerup.support.forking import ForkGuard
from runnerup.support.greenlets import let_others_run
from runnerup.telemetry.emitter import Emitter, listeners

EXIT_SECONDS = 10.0
_LAST_WRITE_SECONDS = 0.5
_WRITING_MARGIN = 2
_LARGEST_WRITING_SHARE = 0.8
_POLL_SECONDS = 0.05
_BATCH_SECONDS = 0.025
_USUAL_EMIT_SECONDS = 1.0
_BEFORE_QUEUES_CLOSE = 100  # A priority among multiprocessing's finalizers.
_LOST = (
    "time ran out at shutdown, and decisions were not recorded: {:,} of them. Use a "
    "BatchSpanProcessor, or call runnerup.flush(None) first."
)

on_first_use: list[Callable[[], object]] = []
"""Called at each process's first decision, on the caller's thread."""


class Lane(Enum):
    """Each has a thread, so that a review, which takes seconds, holds up no selection."""

    SELECTIONS = auto()
    REVIEWS = auto()


class Recordable(Protocol):
    lane: Lane

    @property
    def emitter(self) -> Emitter:
        """Where it will be recorded."""

    def abandon(self) -> None:
        """The chat call's reply will never be known."""

    def join(self, backlog: Backlog) -> int:
        """Hold no more than the backlog admits, and give the bytes held. Takes no lock."""

    def hurry(self) -> None:
        """Someone is waiting for the record, so wait for nothing but the decision."""

    def give_up(self) -> None:
        """Stop waiting for the decision."""

    def await_decision(self) -> None:
        """Wait until the decision is made, or overdue."""

    def emit(self) -> None:
        """Send it to the span, the log and the metrics."""


_Item = tuple[Recordable, int] | threading.Event
"""A selection with the bytes that it holds, or an event to set."""


class _Worker(threading.Thread):
    def __init__(self, unrecorded: set[Recordable]) -> None:
        super().__init__(name="runnerup-recorder", daemon=True)
        # Looked up this late because gevent may have replaced it since we were imported.
        self.queue: queue.SimpleQueue[_Item] = queue.SimpleQueue()
        self.backlog = Backlog()
        self.seconds_per_write = 0.002
        """A moving average."""
        self.hurry = threading.Event()
        self._is_pausing = False
        self._unrecorded = unrecorded
        self._emitting = ForkGuard(_USUAL_EMIT_SECONDS)

    def run(self) -> None:
        with set_flag(call_owner):
            while True:
                self._take(self.queue.get())
                self.hurry.clear()
                if not self.queue.empty():
                    let_others_run()
                    continue
                self.backlog.clear()
                # Waking once per batch takes the GIL from the application less often. But a
                # console must show each decision in its place among the program's own output.
                if not listeners:
                    self._is_pausing = True
                    self.hurry.wait(_BATCH_SECONDS)
                    self._is_pausing = False

    def is_behind(self, limits: Limits) -> bool:
        """Calls that gather during its own short pause are no backlog."""
        return not self._is_pausing and self.queue.qsize() >= limits.unweighed_backlog

    def _take(self, item: _Item) -> None:
        if isinstance(item, threading.Event):
            item.set()
            return
        selection, size = item
        with Guard("recording a decision"):
            selection.await_decision()
            start = time.monotonic()
            with self._emitting:
                selection.emit()
            self.seconds_per_write += (time.monotonic() - start - self.seconds_per_write) / 64
        self.backlog.bytes = max(self.backlog.bytes - size, 0)
        self._unrecorded.discard(selection)


class Recorder:
    """The queues before the threads that emit records. Any thread may call it."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self.is_used = False
        self._unrecorded: set[Recordable] = set()
        self._workers: dict[Lane, _Worker] = {}  # `setdefault` settles a race to start.

    def has_room(self, limits: Limits, lane: Lane) -> bool:
        """Whether one more selection would be recorded. Starts the thread at first use."""
        worker = self._workers.get(lane) or self._start(lane)
        return (
            worker is not None
            and worker.queue.qsize() < limits.max_backlog
            and worker.backlog.bytes < 2 * limits.max_backlog_bytes
        )

    def _start(self, lane: Lane) -> _Worker | None:
        worker = _Worker(self._unrecorded)
        if self._workers.setdefault(lane, worker) is worker:
            try:
                worker.start()
            except RuntimeError:  # No thread is to be had, as at exit from Python 3.12 on.
                del self._workers[lane]
                return None
            self._drain_if_worker_process_ends()
        return self._workers.get(lane)

    def _drain_if_worker_process_ends(self) -> None:
        """A child of `multiprocessing` leaves by `os._exit`, which runs no exit handler."""
        if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
            from multiprocessing.util import Finalize

            Finalize(None, self.drain_and_export, exitpriority=_BEFORE_QUEUES_CLOSE)

    def drain_and_export(self, seconds: float = EXIT_SECONDS) -> None:
        """For an end at which no provider will be shut down."""
        self.drain(seconds)
        if active := engine.active:
            active.emitter.force_flush()

    def expect(self, selection: Recordable) -> None:
        self._unrecorded.add(selection)
        if not self.is_used:
            self.is_used = True
            for callback in on_first_use:
                with Guard("starting"):
                    callback()

    def emitters_with_open_records(self) -> set[Emitter]:
        """Those with a selection still to come, which an earlier `instrument()` may have made."""
        return {selection.emitter for selection in self._unrecorded.copy()}

    def submit(self, selection: Recordable, limits: Limits) -> None:
        """Takes no lock, because the garbage collector calls it when it closes a stream."""
        # After a fork, the parent's selections are not ours.
        if selection in self._unrecorded and (worker := self._workers.get(selection.lane)):
            size = 0
            if worker.is_behind(limits):
                with Guard("weighing a chat call"):
                    size = selection.join(worker.backlog)
            worker.queue.put((selection, size))

    def flush(self, timeout: float | None) -> bool:
        """Wait for every selection whose chat call has ended. False if time ran out."""
        if not self._unrecorded:
            return True
        reached = self._mark_the_end()
        return reached is not None and reached(timeout)

    def _mark_the_end(self) -> Callable[[float | None], bool] | None:
        """What waits until all that is now queued is recorded. `None` if we cannot wait."""
        workers = list(self._workers.values())
        if not workers or threading.current_thread() in workers:
            return None
        for selection in self._unrecorded.copy():
            selection.hurry()
        marks = [threading.Event() for _ in workers]
        for worker, mark in zip(workers, marks, strict=True):
            worker.queue.put(mark)
            worker.hurry.set()
        return partial(_wait_for_all, marks)

    def drain(self, seconds: float = EXIT_SECONDS) -> None:
        """Record everything now, open streams included: the process or its provider is ending.

        Decisions are awaited only while that leaves the time to write every record.
        """
        deadline = time.monotonic() + seconds
        for selection in self._unrecorded.copy():
            selection.abandon()
        if not self._unrecorded or not (reached := self._mark_the_end()):
            return
        while time.monotonic() + self._seconds_to_write(seconds) < deadline:
            if reached(_POLL_SECONDS):
                return
        for selection in self._unrecorded.copy():
            selection.give_up()
        if not reached(max(deadline - time.monotonic(), 0.0)):
            warn("lost at exit", _LOST.format(len(self._unrecorded)))
            self._unrecorded.clear()  # A second drain must not wait for them again.

    def _seconds_to_write(self, available: float) -> float:
        slowest = max(worker.seconds_per_write for worker in self._workers.copy().values())
        expected = len(self._unrecorded) * slowest
        needed = _LAST_WRITE_SECONDS + expected * _WRITING_MARGIN
        return min(needed, available * _LARGEST_WRITING_SHARE)


def _wait_for_all(marks: list[threading.Event], timeout: float | None) -> bool:
    start = time.monotonic()
    return all(
        mark.wait(None if timeout is None else max(start + timeout - time.monotonic(), 0.0))
        for mark in marks
    )


recorder = Recorder()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=recorder._reset)
