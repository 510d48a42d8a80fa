"""Stops asking a decision model that keeps failing, and tries it again later."""

from __future__ import annotations

import threading
from collections.abc import Callable

_FAILURES_TO_OPEN = 5
_OPEN_SECONDS = 10.0
_LONGEST_RETRY_AFTER = 600.0


class Breaker:
    """Callers' threads ask it, and the pool's threads tell it how each decision went."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._failures = 0
        self._open_until = 0.0
        self._asked_to_wait_until = 0.0

    def allows(self) -> bool:
        with self._lock:
            now = self._clock()
            if now < max(self._open_until, self._asked_to_wait_until):
                return False
            if self._failures >= _FAILURES_TO_OPEN:
                self._open_until = now + _OPEN_SECONDS  # Let this one through as a trial.
            return True

    def succeeded(self) -> None:
        with self._lock:
            self._failures = 0
            self._open_until = 0.0

    def failed(self, retry_after: float | None) -> None:
        with self._lock:
            now = self._clock()
            self._failures += 1
            if retry_after is not None and retry_after > 0:
                until = now + min(retry_after, _LONGEST_RETRY_AFTER)
                self._asked_to_wait_until = max(self._asked_to_wait_until, until)
                self._open_until = 0.0
            elif self._failures >= _FAILURES_TO_OPEN:
                self._open_until = now + _OPEN_SECONDS
