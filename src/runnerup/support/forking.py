"""Keeps a fork from catching our threads in the middle of something that holds another's lock.

A child inherits locks but not the threads that hold them. Had we been importing numpy, or inside
a span processor, the host's child would hang the first time that it did the same.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_sections: set[weakref.ref[ForkGuard]] = set()  # Unlike a WeakSet, safe to copy among threads.
_held: dict[int, list[ForkGuard]] = {}
_waiting_forks: dict[int, list[Callable[[], object]]] = {}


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


def _register_and_note(**hooks: Any) -> None:
    _register(**hooks)
    if before := hooks.get("before"):
        for missed in _waiting_forks.copy().values():
            missed.append(before)


@contextmanager
def _catching_up_on_hooks() -> Iterator[None]:
    """Run the `before` hooks of modules that are imported while a fork waits.

    Python has listed those hooks already, but will run the same modules' `after` hooks, which then
    fail for want of their other half.
    """
    missed = _waiting_forks[threading.get_ident()] = []
    if os.register_at_fork is _register:
        os.register_at_fork = _register_and_note
    try:
        yield
    finally:
        del _waiting_forks[threading.get_ident()]
        if not _waiting_forks and os.register_at_fork is _register_and_note:
            os.register_at_fork = _register
        for before in reversed(missed):
            before()


def _before_fork() -> None:
    with _catching_up_on_hooks():
        _held[threading.get_ident()] = [section for section in _alive() if section._take()]


def _after_fork() -> None:
    for section in _held.pop(threading.get_ident(), ()):
        section.__exit__()


def _in_child() -> None:
    for section in set(_alive()).difference(_held.get(threading.get_ident(), ())):
        section._lock = threading.RLock()  # Its holder is not in this process.
    _after_fork()
    _held.clear()
    _waiting_forks.clear()


if hasattr(os, "register_at_fork"):
    _register = os.register_at_fork
    _register(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
