"""Whether to act on confident picks with the gate, or with verify mode."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from runnerup.records.traces.rows import Row
from runnerup.selection import Point

Mode = Literal["gate", "verify"]
_CHAT_SECONDS = 1.0  # A span does not time the chat call, so the report gives the break-even.


@dataclass(frozen=True, slots=True)
class ModeCosts:
    """The gate waits for every decision. Verify mode repeats some chat calls."""

    forced_share: float
    redone_share: float
    wait_seconds: float
    is_verifying_now: bool
    skipped_share: float = 0.0
    """Routers' chat calls, which the gate does not send."""

    @property
    def extra_calls(self) -> float:
        """How many more chat calls verify mode makes than the gate, for each decision."""
        return self.redone_share + self.skipped_share

    @property
    def quicker(self) -> Mode:
        return "verify" if self.wait_seconds > self.extra_calls * _CHAT_SECONDS else "gate"


def is_skippable(row: Row) -> bool:
    """A forced route needs no chat call, unless the router is to select others too."""
    return row.point == Point.ROUTER and not row.picks_several and len(row.called) <= 1


def costs_at(sample: Sequence[Row], threshold: float) -> ModeCosts:
    confident = [row for row in sample if row.confidence >= threshold]
    contested = sum(not row.agreed for row in confident)
    return ModeCosts(
        forced_share=len(confident) / (len(sample) or 1),
        redone_share=contested / (len(sample) or 1),
        wait_seconds=median(row.seconds for row in sample) if contested else 0.0,
        is_verifying_now=any(row.mode == "verify" for row in sample),
        skipped_share=sum(map(is_skippable, confident)) / (len(sample) or 1),
    )
