"""One thing that `runnerup doctor` has to say."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    level: Literal["problem", "note"]
    """A problem loses every decision, or ignores a setting. A note may be just as intended."""
    message: str
