"""A bounded pool of daemon threads that grows on demand and shrinks when idle.

`ThreadPoolExecutor` will not do: its queue is unbounded, it joins a hung thread at exit, and it
refuses work once the interpreter begins to shut down.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable

from runnerup.diagnostics import Guard
from runnerup.runtime.scope import own_work

_IDLE_SECONDS = 30.0
_DECIDING = Guard("deciding")


class Pool:
    def __init__(self, max_threads: int, max_waiting: int) -> None:
        self._max_threads = max_threads
        self._max_waiting = max_waiting
        self._urgent: deque[Callable[[], None]] = deque()
        self._background: deque[Callable[[], None]] = deque()
        self._lock = threading.Lock()
        self._threads = 0
        # Each idle thread sleeps on a lock. The latest is woken, so that the others can retire.
        self._idle: list[threading.Lock] = []

    def submit(self, job: Callable[[], None], *, urgent: bool) -> bool:
        """Queue the job, or return False if there is no room. Urgent jobs go first."""
        queue = self._urgent if urgent else self._background
        with self._lock:
            if len(queue) >= self._max_waiting:
                return False
            queue.append(job)
            if self._idle:
                self._idle.pop().release()
                return True
            if self._threads >= self._max_threads:
                return True
            self._threads += 1
        try:
            threading.Thread(target=self._work, name="runnerup-decider", daemon=True).start()
        except RuntimeError:  # No more threads are to be had; those that run will take the job.
            with self._lock:
                self._threads -= 1
                if not self._threads and job in queue:
                    queue.remove(job)
                    return False
        return True

    def _work(self) -> None:
        wake_up = threading.Lock()
        wake_up.acquire()
        with own_work():
            while job := self._next_job(wake_up):
                with _DECIDING:
                    job()
                del job  # It holds a conversation, which must not outlive its call.

    def _next_job(self, wake_up: threading.Lock) -> Callable[[], None] | None:
        while True:
            with self._lock:
                if queue := self._urgent or self._background:
                    return queue.popleft()
                self._idle.append(wake_up)
            if not wake_up.acquire(timeout=_IDLE_SECONDS):
                with self._lock:
                    if wake_up in self._idle:
                        self._idle.remove(wake_up)
                        self._threads -= 1
                        return None
                wake_up.acquire()  # It was woken just as its time ran out.
