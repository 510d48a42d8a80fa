"""One thread that turns finished chat calls into spans, so that no exporter runs on the host's."""

from __future__ import annotations

import os
import queue
import sys
import threading
from typing import Protocol

from runnerup.diagnostics import Guard
from runnerup.forking import ForkGuard
from runnerup.runtime import engine
from runnerup.runtime.limits import Limits
from runnerup.runtime.scope import owned, set_flag
from runnerup.telemetry.emitter import Emitter, listeners

EXIT_SECONDS = 10.0
_LAST_WRITE_SECONDS = 0.5
_BATCH_SECONDS = 0.025
_USUAL_EMIT_SECONDS = 1.0
_BEFORE_QUEUES_CLOSE = 100  # A priority among multiprocessing's finalizers.


class Recordable(Protocol):
    @property
    def emitter(self) -> Emitter:
        """Where it will be recorded."""

    def abandon(self) -> None:
        """The chat call's reply will never be known."""

    def give_up(self) -> None:
        """Stop waiting for the decision."""

    def await_decision(self) -> None:
        """Wait until the decision is made, or overdue."""

    def emit(self) -> None:
        """Send it to the span, the log and the metrics."""


class _Worker(threading.Thread):
    def __init__(self, unrecorded: set[Recordable]) -> None:
        super().__init__(name="runnerup-recorder", daemon=True)
        # Looked up this late because gevent may have replaced it since we were imported.
        self.queue: queue.SimpleQueue[Recordable | threading.Event] = queue.SimpleQueue()
        self.hurry = threading.Event()
        self._unrecorded = unrecorded
        self._emitting = ForkGuard(_USUAL_EMIT_SECONDS)

    def run(self) -> None:
        with set_flag(owned):
            while True:
                self._take(self.queue.get())
                self.hurry.clear()
                # Waking once per batch takes the GIL from the application less often. But a
                # console must show each decision in its place among the program's own output.
                if self.queue.empty() and not listeners:
                    self.hurry.wait(_BATCH_SECONDS)

    def _take(self, item: Recordable | threading.Event) -> None:
        if isinstance(item, threading.Event):
            item.set()
            return
        with Guard("recording a decision"):
            item.await_decision()
            with self._emitting:
                item.emit()
        self._unrecorded.discard(item)


class Recorder:
    """The queue before the one thread that emits records. Any thread may call it."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._unrecorded: set[Recordable] = set()
        self._workers: dict[int, _Worker] = {}  # At most one; `setdefault` settles a race to start.

    def has_room(self, limits: Limits) -> bool:
        """Whether one more selection would be recorded. Starts the thread at first use."""
        worker = self._workers.get(0) or self._start()
        return worker is not None and worker.queue.qsize() < limits.max_backlog

    def _start(self) -> _Worker | None:
        worker = _Worker(self._unrecorded)
        if self._workers.setdefault(0, worker) is worker:
            try:
                worker.start()
            except RuntimeError:  # No thread is to be had, as at exit from Python 3.12 on.
                self._workers.clear()
                return None
            self._drain_if_worker_process_ends()
        return self._workers.get(0)

    def _drain_if_worker_process_ends(self) -> None:
        """A child of `multiprocessing` leaves by `os._exit`, which runs no exit handler."""
        if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
            from multiprocessing.util import Finalize

            Finalize(None, self._drain_and_export, exitpriority=_BEFORE_QUEUES_CLOSE)

    def _drain_and_export(self) -> None:
        self.drain()
        if active := engine.active:
            active.emitter.force_flush()

    def expect(self, selection: Recordable) -> None:
        self._unrecorded.add(selection)

    def emitters_with_open_records(self) -> set[Emitter]:
        """Those with a selection still to come, which an earlier `instrument()` may have made."""
        return {selection.emitter for selection in self._unrecorded.copy()}

    def submit(self, selection: Recordable) -> None:
        """Takes no lock, because the garbage collector calls it when it closes a stream."""
        # After a fork, the parent's selections are not ours.
        if selection in self._unrecorded and (worker := self._workers.get(0)):
            worker.queue.put(selection)

    def flush(self, timeout: float | None) -> bool:
        """Wait for every selection whose chat call has ended. False if time ran out."""
        if not self._unrecorded:
            return True
        worker = self._workers.get(0)
        if worker is None or worker is threading.current_thread():
            return False
        reached = threading.Event()
        worker.queue.put(reached)
        worker.hurry.set()
        return reached.wait(timeout)

    def drain(self) -> None:
        """Record everything now, open streams included: the process or its provider is ending."""
        for selection in self._unrecorded.copy():
            selection.abandon()
        if not self.flush(EXIT_SECONDS - _LAST_WRITE_SECONDS):
            for selection in self._unrecorded.copy():
                selection.give_up()
            self.flush(_LAST_WRITE_SECONDS)
            self._unrecorded.clear()  # A second drain must not wait for them again.


recorder = Recorder()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=recorder._reset)
