"""Asking many questions, several at a time, and keeping each answer as it arrives."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from runnerup.support.frontend import Advance
from runnerup.teaching.asking.chat import NoAnswer, TooLong

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_FAILURES_IN_A_ROW = 10


class Batch(Generic[Task, Answer]):
    """`ask` runs on many threads at once, and `keep` on one at a time."""

    def __init__(
        self, ask: Callable[[Task], Answer], keep: Callable[[Task, Answer], None], advance: Advance
    ) -> None:
        self.failures: list[NoAnswer] = []
        """One for each task that was given up."""
        self.answered = 0
        self._ask, self._keep, self._advance = ask, keep, advance
        self._waiting: list[tuple[Task, int]] = []
        self._lock = threading.Lock()
        self._stopped = False
        self._error: Exception | None = None
        self._in_a_row = 0

    def run(self, tasks: Sequence[tuple[Task, int]], concurrency: int) -> None:
        """Ask each task the given number of times, starting them in order."""
        self._waiting = list(reversed(tasks))
        # Daemons, so that Ctrl-C need not wait for a slow model.
        count = min(concurrency, len(tasks))
        workers = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()
        finally:
            with self._lock:
                self._stopped = True
        if self._error:
            raise self._error

    def _work(self) -> None:
        try:
            while task := self._next():
                self._complete(*task)
        except Exception as error:
            self._error = self._error or error

    def _next(self) -> tuple[Task, int] | None:
        with self._lock:
            is_over = self._stopped or self._error or not self._waiting
            return None if is_over else self._waiting.pop()

    def _complete(self, task: Task, times: int) -> None:
        while times and not self._error:
            try:
                answer = self._ask(task)
            except NoAnswer as failure:
                with self._lock:
                    self.failures.append(failure)
                    self._advance(times)
                    # A resumed batch starts with every question that was too long before.
                    self._in_a_row += not isinstance(failure, TooLong)
                    if self._in_a_row >= _FAILURES_IN_A_ROW:
                        raise
                return
            with self._lock:
                if self._stopped:
                    return
                self._keep(task, answer)
                self.answered += 1
                self._in_a_row = 0
                self._advance(1)
            times -= 1
