"""SIGTERM's default action runs no exit handler, so pending decisions are saved before it."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from runnerup.runtime.adapter import Method
from runnerup.runtime.intercept.patching import Patch
from runnerup.runtime.recording.recorder import recorder
from runnerup.support.diagnostics import Guard
from runnerup.support.greenlets import patching_gevent

_RECORDING_SECONDS = 3.0
_LONGEST_DELAY_SECONDS = 5.0  # Docker kills a container 10 s after it was asked to stop.
_blocked_for_fork: set[int] = set()

before_dying: list[Callable[[], None]] = []


def catch() -> None:
    """Does nothing off the main thread, or where the application has chosen what SIGTERM does.

    Call it late: a program that sets up a handler may act on which one it finds.
    """
    if os.name == "posix" and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        with suppress(ValueError):
            signal.signal(signal.SIGTERM, _save_and_die)


def _is_caught() -> bool:
    return signal.getsignal(signal.SIGTERM) is _save_and_die


def _save_and_die(*_: object) -> None:
    if not _is_caught():  # The application's handler has called the one before it, and goes on.
        return
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A second signal kills at once.
    gevent = patching_gevent()
    if gevent and gevent.getcurrent() is gevent.get_hub():  # Where nothing may wait.
        gevent.spawn(_die_once_saved)
    else:
        _die_once_saved()


def _die_once_saved() -> None:
    try:
        # On a thread, because the code that the signal interrupted may hold a lock that we need.
        saving = threading.Thread(target=_save, name="runnerup-exit", daemon=True)
        with suppress(RuntimeError):
            saving.start()
            saving.join(_LONGEST_DELAY_SECONDS)
    finally:
        os.kill(os.getpid(), signal.SIGTERM)


def _save() -> None:
    with Guard("saving decisions on SIGTERM"):
        recorder.drain_and_export(_RECORDING_SECONDS)
        for callback in before_dying:
            callback()


def _catching_first(original: Any) -> Method:
    def raise_signal(number: Any, /) -> Any:
        if number == signal.SIGTERM:
            catch()
        return original(number)

    return raise_signal


# uvicorn 0.29 and later shuts down on SIGTERM, restores the default action, and raises it again.
PATCH = Patch("signal", "raise_signal", _catching_first)


def _before_fork() -> None:
    # Python forgets a caught signal that reaches a child in its first moments.
    if _is_caught() and signal.SIGTERM not in _mask(signal.SIG_BLOCK):
        _blocked_for_fork.add(threading.get_ident())


def _after_fork() -> None:
    if threading.get_ident() in _blocked_for_fork:
        _blocked_for_fork.discard(threading.get_ident())
        _mask(signal.SIG_UNBLOCK)


def _in_child() -> None:
    """A child has nothing to save yet, and a handler would not stop one that is busy in C."""
    if _is_caught():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _after_fork()
    _blocked_for_fork.clear()


def _mask(how: int) -> set[int | signal.Signals]:
    return signal.pthread_sigmask(how, {signal.SIGTERM})


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
