"""How long work speaks to whoever started it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

Advance = Callable[[int], None]
"""Told how much more work is done."""
Progress = Callable[[str, float | None], AbstractContextManager[Advance]]
"""Shows a bar with this description and total."""


def no_progress(_: int) -> None:
    pass


@dataclass(frozen=True, slots=True)
class Frontend:
    tell: Callable[[str], None]
    warn: Callable[[str], None]
    progress: Progress
