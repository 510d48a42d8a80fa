"""The figures for each agent, and each kind of choice that it made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from runnerup.records.traces.rows import Row
from runnerup.selection import Point
from runnerup.support.words import share_of


@dataclass(frozen=True, slots=True)
class Chooser:
    agent: str
    """Empty where the framework names none."""
    point: str
    decisions: int
    agreement: float | None
    """`None` for shortlists, which pick no one tool."""
    flagged: int
    """Suspicious calls, or shortlists that dropped the likely tool."""
    findings: int


def choosers_of(
    rows: Sequence[Row],
    shortlists: Sequence[Row],
    flagged_rows: Iterable[Row],
    findings_by_agent: Counter[str],
) -> list[Chooser]:
    decisions = Counter((row.agent, row.point) for row in chain(rows, shortlists))
    agreed = Counter((row.agent, row.point, row.agreed) for row in rows if row.has_own_pick)
    flagged = Counter((row.agent, row.point) for row in flagged_rows)
    choosers = []
    for (agent, point), count in decisions.most_common():
        same, other = agreed[agent, point, True], agreed[agent, point, False]
        findings = findings_by_agent[agent] if point == Point.TOOL else 0
        agreement = share_of(same, same + other)
        choosers.append(Chooser(agent, point, count, agreement, flagged[agent, point], findings))
    return choosers
