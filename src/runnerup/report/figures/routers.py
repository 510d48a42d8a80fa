"""What a gate on routers would save, since a confident route needs no chat call, and get wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from runnerup.records.labels.expected import Expected
from runnerup.records.traces.rows import Row
from runnerup.report.verdict.evidence import THRESHOLDS
from runnerup.report.verdict.modes import is_skippable
from runnerup.rules.ruling import Grounds, rule_on
from runnerup.selection import Outcome, Point
from runnerup.settings import Settings
from runnerup.support.words import count_of


@dataclass(frozen=True, slots=True)
class Saving:
    threshold: float
    calls_saved: int
    compared: int
    """Those of them where the chat model's own route is known."""
    changed: int
    labelled: int
    wrong: int


@dataclass(frozen=True, slots=True)
class Routers:
    decisions: int
    """Those that a gate could act on."""
    at_threshold: Saving
    by_threshold: list[Saving]

    def as_text(self) -> str:
        saving = self.at_threshold
        words = (
            f"At {saving.threshold:.2f}, a gate on routers saves {saving.calls_saved:,} of "
            f"{count_of(self.decisions, 'chat call')}"
        )
        if saving.compared:
            words += f", and routes {saving.changed:,} differently"
        if saving.labelled:
            return f"{words}. Of {saving.labelled:,} labelled, it gets {saving.wrong:,} wrong."
        return f"{words}. With no labels, what it gets wrong is unknown."


def weigh_routers(
    rows: Sequence[Row], expected: Mapping[str, Expected], settings: Settings, threshold: float
) -> Routers | None:
    routed = [row for row in rows if row.point == Point.ROUTER and not row.blocked_by]
    if not routed:
        return None
    gating = replace(settings, mode="gate", threshold=0.0)
    skippable = [
        row
        for row in routed
        if row.choice and is_skippable(row)
        if rule_on(Grounds(gating, None, row.writes), row.choice, row.confidence) is Outcome.FORCED
    ]
    savings = [_saving(skippable, expected, each) for each in THRESHOLDS]
    return Routers(len(routed), _saving(skippable, expected, threshold), savings)


def _saving(rows: Sequence[Row], expected: Mapping[str, Expected], threshold: float) -> Saving:
    skipped = [row for row in rows if row.confidence >= threshold]
    free = [row for row in skipped if row.has_own_pick]
    labelled = [row for row in skipped if row.span_id in expected]
    return Saving(
        threshold=threshold,
        calls_saved=len(skipped),
        compared=len(free),
        changed=sum(not row.agreed for row in free),
        labelled=len(labelled),
        wrong=sum(row.choice not in expected[row.span_id] for row in labelled),
    )
