"""Loads a decision model before the first request, so that a gate can act on that one too."""

from __future__ import annotations

import importlib._bootstrap
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from runnerup.runtime.scope import own_work
from runnerup.support.diagnostics import Guard

_POLL_SECONDS = 0.02
_QUIET_POLLS = 3
_LONGEST_WAIT_POLLS = 250


def in_background(load: Callable[[], None]) -> None:
    def run() -> None:
        with Guard("loading the decision model"), own_work():
            _wait_for_imports()
            load()

    with suppress(RuntimeError):  # No thread is to be had, so the first decision will load it.
        threading.Thread(target=run, name="runnerup-loader", daemon=True).start()


def _wait_for_imports() -> None:
    """Two threads that import the same packages at once may each see them half made."""
    under_way = getattr(importlib._bootstrap, "_module_locks", ())
    quiet = 0
    for _ in range(_LONGEST_WAIT_POLLS):
        time.sleep(_POLL_SECONDS)
        quiet = 0 if under_way else quiet + 1
        if quiet == _QUIET_POLLS:
            return
