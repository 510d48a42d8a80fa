"""Keeps a fork from catching our threads in the middle of something that holds another's lock.

A child inherits locks but not the threads that hold them. Had we been importing numpy, or inside
a span processor, the host's child would hang the first time that it did the same.
"""

from __future__ import annotations

# A model's libraries import `concurrent.futures.thread` and `filelock`. Were that to happen while a
# fork waits, Python would run their hooks for after the fork without their hooks for before.
import concurrent.futures.thread  # noqa: F401
import os
import threading
import time
import weakref

import filelock  # noqa: F401

_sections: set[weakref.ref[ForkGuard]] = set()  # Unlike a WeakSet, safe to copy among threads.
_held: dict[int, list[ForkGuard]] = {}


class ForkGuard:
    """A lock that a fork waits for, until the holder has had it for `timeout` seconds.

    A fork takes the most patient first, so inside one, enter only those with less timeout.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._lock = threading.RLock()  # The holder itself may fork.
        self._entered_at = 0.0
        _sections.add(weakref.ref(self, _sections.discard))

    def __enter__(self) -> None:
        self._lock.acquire()
        self._entered_at = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _take(self) -> bool:
        # The first try also gives a holder that has only just entered the time to say so.
        return self._lock.acquire(timeout=0.01) or self._lock.acquire(
            timeout=max(0.0, self._entered_at + self._timeout - time.monotonic())
        )


def _alive() -> list[ForkGuard]:
    sections = [section for reference in _sections.copy() if (section := reference())]
    return sorted(sections, key=lambda section: -section._timeout)


def _before_fork() -> None:
    _held[threading.get_ident()] = [section for section in _alive() if section._take()]


def _after_fork() -> None:
    for section in _held.pop(threading.get_ident(), ()):
        section.__exit__()


def _in_child() -> None:
    for section in set(_alive()).difference(_held.get(threading.get_ident(), ())):
        section._lock = threading.RLock()  # Its holder is not in this process.
    _after_fork()
    _held.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
