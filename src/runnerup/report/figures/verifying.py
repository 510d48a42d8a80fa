"""What verify mode did, and what that cost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from runnerup.records.traces.rows import Row
from runnerup.selection import Arm, Outcome
from runnerup.support.words import count_of, percent


@dataclass(frozen=True, slots=True)
class Verified:
    calls: int
    """Made in verify mode, outside the control group."""
    redone: int
    redone_share: float
    rejected: int
    """Sent a second time too, but the first reply was kept."""
    discarded_tokens: int
    """The chat model's, in the attempts that were thrown away. 0 if it reports no usage."""

    def as_text(self) -> str:
        words = (
            f"Verify mode redid {self.redone:,} of {count_of(self.calls, 'call')} "
            f"({percent(self.redone_share)})"
        )
        if self.rejected:
            words += f", and tried in vain on {self.rejected:,} more"
        if requests := self.redone + self.rejected:
            words += f". That cost {count_of(requests, 'extra chat request')}"
        if self.discarded_tokens:
            words += f" and {count_of(self.discarded_tokens, 'discarded token')}"
        return f"{words}."


def summarise_verifying(rows: Sequence[Row]) -> Verified | None:
    verified = [row for row in rows if row.mode == "verify" and row.arm != Arm.CONTROL]
    if not verified:
        return None
    outcomes = Counter(row.outcome for row in verified)
    return Verified(
        calls=len(verified),
        redone=outcomes[Outcome.REDONE],
        redone_share=outcomes[Outcome.REDONE] / len(verified),
        rejected=outcomes[Outcome.REJECTED],
        discarded_tokens=sum(row.discarded_tokens for row in verified),
    )
