"""A bounded pool of daemon threads that grows on demand and shrinks when idle.

`ThreadPoolExecutor` will not do: its queue is unbounded, it joins a hung thread at exit, and it
refuses work once the interpreter begins to shut down.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable

from runnerup.runtime.scope import own_work
from runnerup.support.diagnostics import Guard

_IDLE_SECONDS = 30.0
_PAUSE_SECONDS = 0.005
_MOST_JOBS_FOR_ONE_THREAD = 32
_DECIDING = Guard("deciding")


class Pool:
    """Waking a thread costs the application's thread more than all else in a decision.

    So a thread that runs out of jobs looks once more after a short pause. While one is due to
    look, background jobs wake no other: it calls for help itself if it finds several.
    """

    def __init__(self, max_threads: int, max_waiting: int) -> None:
        self._max_threads = max_threads
        self._max_waiting = max_waiting
        self._urgent: deque[Callable[[], None]] = deque()
        self._background: deque[Callable[[], None]] = deque()
        self._lock = threading.Lock()
        self._threads = 0
        self._is_one_due = False
        # Each idle thread sleeps on a lock. The latest is woken, so that the others can retire.
        self._idle: list[threading.Lock] = []

    def submit(self, job: Callable[[], None], *, urgent: bool) -> bool:
        """Queue the job, or return False if there is no room. Urgent jobs go first."""
        queue = self._urgent if urgent else self._background
        with self._lock:
            if len(queue) >= self._max_waiting:
                return False
            queue.append(job)
            # A burst gets its threads now, since Python 3.12 and later start none at exit.
            if self._is_one_due and not urgent and len(queue) <= _MOST_JOBS_FOR_ONE_THREAD:
                return True
        self._call_a_thread()
        with self._lock:
            if not self._threads and job in queue:
                queue.remove(job)
                return False
        return True

    def _call_a_thread(self) -> None:
        with self._lock:
            if not self._idle and self._threads >= self._max_threads:
                return
            self._is_one_due = True
            if self._idle:
                self._idle.pop().release()
                return
            self._threads += 1
        try:
            threading.Thread(target=self._work, name="runnerup-decider", daemon=True).start()
        except RuntimeError:  # No more threads are to be had; those that run will take the job.
            with self._lock:
                self._threads -= 1
                self._is_one_due = False

    def _work(self) -> None:
        wake_up = threading.Lock()
        wake_up.acquire()
        self._is_one_due = False
        with own_work():
            while job := self._next_job(wake_up):
                if self._background and not self._is_one_due:
                    self._call_a_thread()
                with _DECIDING:
                    job()
                del job  # It holds a conversation, which must not outlive its call.

    def _next_job(self, wake_up: threading.Lock) -> Callable[[], None] | None:
        """`None` once the thread has been idle for long enough to retire."""
        is_pausing = True
        while True:
            with self._lock:
                if queue := self._urgent or self._background:
                    return queue.popleft()
                self._idle.append(wake_up)
                self._is_one_due |= is_pausing
            is_woken = wake_up.acquire(timeout=_PAUSE_SECONDS if is_pausing else _IDLE_SECONDS)
            with self._lock:
                if wake_up in self._idle:
                    self._idle.remove(wake_up)
                    if not is_pausing:
                        self._threads -= 1
                        return None
                elif not is_woken:
                    wake_up.acquire()  # It was woken just as its time ran out.
                self._is_one_due = is_pausing = False
