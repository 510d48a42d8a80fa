"""How much the runtime holds and how long it waits. Tests pass their own limits and clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    max_backlog: int = 16_384
    """Finished chat calls that wait to be recorded."""
    max_backlog_bytes: int = 64 << 20
    """Of their text. Later calls wait without theirs, and at twice as much are dropped."""
    unweighed_backlog: int = 16
    """So many may wait before any is weighed, which costs the caller's thread a little."""
    max_waiting: int = 1024
    """Decisions that wait for the model."""
    usual_load_seconds: float = 10.0
    """After this long, a model that is still loading no longer holds up the gate."""
    reload_seconds: float = 60.0
    """Between attempts to load a model that failed to."""
    clock: Callable[[], float] = time.monotonic
    """Times pauses and retries. Deadlines, which a thread really sleeps on, use the real clock."""
