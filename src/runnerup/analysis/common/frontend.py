"""How long work speaks to whoever started it."""

from collections.abc import Callable
from dataclasses import dataclass

from runnerup.analysis.common.files import Progress


@dataclass(frozen=True, slots=True)
class Frontend:
    tell: Callable[[str], None]
    warn: Callable[[str], None]
    progress: Progress
