"""The mode that each arm runs in."""

from collections.abc import Mapping
from typing import Literal

BASELINE = "baseline"
MODES: Mapping[str, Literal["observe", "force", "gate", "verify"]] = {
    BASELINE: "observe",
    "force": "force",
    "gate": "gate",
    "verify": "verify",
}
