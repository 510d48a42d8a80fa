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


class Pool:
    def __init__(self, max_threads: int, max_waiting: int) -> None:
        self._max_threads = max_threads
        self._max_waiting = max_waiting
        self._urgent: deque[Callable[[], None]] = deque()
        self._background: deque[Callable[[], None]] = deque()
        self._changed = threading.Condition(threading.Lock())
        self._threads = 0
        self._idle = 0

    def submit(self, job: Callable[[], None], *, urgent: bool) -> bool:
        """Queue the job, or return False if there is no room. Urgent jobs go first."""
        queue = self._urgent if urgent else self._background
        with self._changed:
            if len(queue) >= self._max_waiting:
                return False
            queue.append(job)
            self._changed.notify()
            waiting = len(self._urgent) + len(self._background)
            if waiting <= self._idle or self._threads >= self._max_threads:
                return True
            self._threads += 1
        try:
            threading.Thread(target=self._work, name="runnerup-decider", daemon=True).start()
        except RuntimeError:  # No more threads are to be had; those that run will take the job.
            with self._changed:
                self._threads -= 1
                if not self._threads and job in queue:
                    queue.remove(job)
                    return False
        return True

    def _work(self) -> None:
        with own_work():
            while job := self._next_job():
                with Guard("deciding"):
                    job()
                del job  # It holds a conversation, which must not outlive its call.

    def _next_job(self) -> Callable[[], None] | None:
        with self._changed:
            self._idle += 1
            queue = self._changed.wait_for(lambda: self._urgent or self._background, _IDLE_SECONDS)
            self._idle -= 1
            if queue:
                return queue.popleft()
            self._threads -= 1
            return None
