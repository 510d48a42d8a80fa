"""The shortlists that dropped the likely tool. A tool may have been withheld on purpose."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from runnerup.records.traces.rows import Row
from runnerup.report.findings.suspicious import is_reliable
from runnerup.selection import NO_TOOL
from runnerup.support.words import count_of

_LIKELY = 0.5
_MOST_IN_JSON = 1000


@dataclass(frozen=True, slots=True)
class Shortlists:
    count: int
    unjudged: int
    dropping: list[Row]
    """The likeliest tool first."""

    @classmethod
    def of(cls, shortlists: Sequence[Row]) -> Shortlists:
        judged = [row for row in shortlists if row.probabilities and is_reliable(row)]
        dropping = [
            row
            for row in judged
            if row.agreed is False and row.choice != NO_TOOL and row.probabilities[0] >= _LIKELY
        ]
        dropping.sort(key=lambda row: row.probabilities[0], reverse=True)
        return cls(len(shortlists), len(shortlists) - len(judged), dropping)

    @property
    def by_tool(self) -> dict[str, list[Row]]:
        """The most often dropped first."""
        groups = defaultdict(list)
        for row in self.dropping:
            groups[row.choice or ""].append(row)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))

    @property
    def headline(self) -> str:
        unjudged = f" ({self.unjudged:,} could not be judged)" if self.unjudged else ""
        shortlists = count_of(self.count, "shortlist")
        return f"{len(self.dropping):,} of {shortlists} dropped the likely tool{unjudged}"

    def as_json(self) -> dict[str, Any]:
        listed = [
            {
                "span_id": row.span_id,
                "trace_id": row.trace_id,
                "agent": row.agent,
                "tool": row.choice,
                "probability": row.probabilities[0],
                "kept": row.called,
                "message": row.message,
            }
            for row in self.dropping[:_MOST_IN_JSON]
        ]
        counts = {"count": self.count, "unjudged": self.unjudged, "dropped": len(self.dropping)}
        return {**counts, "dropped_likely_tool": listed}
