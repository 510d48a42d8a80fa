"""One thread that turns finished chat calls into spans, so that no exporter runs on the host's."""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Protocol

from runnerup.diagnostics import Guard
from runnerup.runtime.scope import Raised, owned

EXIT_SECONDS = 10.0
_LAST_WRITE_SECONDS = 0.5
_MAX_BACKLOG = 4096


class Recordable(Protocol):
    def abandon(self) -> None:
        """The chat call's reply will never be known."""

    def give_up(self) -> None:
        """Stop waiting for the decision."""

    def record(self) -> None:
        """Wait for the decision, then emit it."""


class Recorder:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._queue: SimpleQueue[Recordable | threading.Event] = SimpleQueue()
        self._unrecorded: set[Recordable] = set()
        self._thread: threading.Thread | None = None
        self._start_lock = threading.Lock()

    def has_room(self) -> bool:
        """Whether one more selection would be recorded. Starts the thread at first use."""
        if self._thread is None:
            with self._start_lock, suppress(RuntimeError):  # Raised when no thread is to be had.
                if self._thread is None:
                    thread = threading.Thread(
                        target=self._work, name="runnerup-recorder", daemon=True
                    )
                    thread.start()
                    self._thread = thread
        return self._thread is not None and self._queue.qsize() < _MAX_BACKLOG

    def expect(self, selection: Recordable) -> None:
        self._unrecorded.add(selection)

    def submit(self, selection: Recordable) -> None:
        """Takes no lock, because the garbage collector calls it when it closes a stream."""
        if selection in self._unrecorded:  # After a fork, the parent's selections are not ours.
            self._queue.put(selection)

    def flush(self, timeout: float | None) -> bool:
        """Wait for every selection whose chat call has ended. False if time ran out."""
        if not self._unrecorded:
            return True
        if threading.current_thread() is self._thread:
            return False
        reached = threading.Event()
        self._queue.put(reached)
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

    def _work(self) -> None:
        with Raised(owned):
            while True:
                self._handle(self._queue.get())

    def _handle(self, item: Recordable | threading.Event) -> None:
        if isinstance(item, threading.Event):
            item.set()
            return
        with Guard("recording a decision"):
            item.record()
        self._unrecorded.discard(item)


recorder = Recorder()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=recorder._reset)
