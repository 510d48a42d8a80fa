"""All the findings of a report, and what was not examined for them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from runnerup.records.traces.reviews import ReviewRow
from runnerup.records.traces.rows import Row
from runnerup.report.findings.finding import Finding
from runnerup.selection import Point, ReviewOutcome
from runnerup.support.words import count_of

_MOST_IN_JSON = 1000


@dataclass(frozen=True, slots=True)
class Coverage:
    steps: int
    steps_examined: int
    steps_cut: int
    """Their captured text lacks some messages, any of which may be where a value came from."""
    writes_called: int
    writes_reviewed: int
    writes_held: int
    reviews_failed: int

    @classmethod
    def of(
        cls, rows: Sequence[Row], reviews: Sequence[ReviewRow], examined: int, cut: int
    ) -> Coverage:
        answered = sum(review.doubt is not None for review in reviews)
        outcomes = Counter(review.outcome for review in reviews)
        return cls(
            steps=sum(row.point == Point.TOOL for row in rows),
            steps_examined=examined,
            steps_cut=cut,
            writes_called=sum(tool in row.writes for row in rows for tool in row.called),
            writes_reviewed=answered,
            writes_held=outcomes[ReviewOutcome.HELD],
            reviews_failed=outcomes[ReviewOutcome.TIMEOUT] + outcomes[ReviewOutcome.ERROR],
        )

    @property
    def writes_unreviewed(self) -> int:
        return max(self.writes_called - self.writes_reviewed, self.reviews_failed)

    def gaps(self) -> Iterator[str]:
        if unreviewed := self.writes_unreviewed:
            failed = f" ({self.reviews_failed:,} failed or late)" if self.reviews_failed else ""
            yield f"{count_of(unreviewed, 'write')} with no review{failed}"
        if (unseen := self.steps - self.steps_examined) > 0:
            yield f"the arguments and results of {count_of(unseen, 'step')} with no captured text"
        if self.steps_cut:
            yield f"invented values in {count_of(self.steps_cut, 'step')} whose text was cut short"
        if not self.steps:
            yield "invented values, repeats and errors, which take the log of the agent's steps"


@dataclass(frozen=True, slots=True)
class Findings:
    found: list[Finding]
    """Gravest first."""
    coverage: Coverage

    @property
    def groups(self) -> dict[tuple[str, str], list[Finding]]:
        """By kind and tool, in the order of each group's gravest."""
        groups = defaultdict(list)
        for finding in self.found:
            groups[finding.kind, finding.tool].append(finding)
        return dict(groups)

    @property
    def headline(self) -> str:
        steps, reviews = self.coverage.steps_examined, self.coverage.writes_reviewed
        examined = [count_of(steps, "step")] * bool(steps)
        examined += [count_of(reviews, "review")] * bool(reviews)
        if self.found:
            return f"{count_of(len(self.found), 'likely mistake')} in {' and '.join(examined)}"
        if not examined:
            return "No mistakes found, but there was no text or review to examine"
        where = "the arguments and results of " * bool(steps)
        return f"No mistakes found in {where}{', or in '.join(examined)}"

    @property
    def not_examined(self) -> str:
        gaps = "; ".join(self.coverage.gaps())
        return f"Not examined: {gaps}." if gaps else ""

    def as_json(self) -> dict[str, Any]:
        groups = [
            {"kind": kind, "tool": tool, "count": len(found)}
            for (kind, tool), found in self.groups.items()
        ]
        return {
            "findings": [finding.as_json() for finding in self.found[:_MOST_IN_JSON]],
            "findings_summary": {"count": len(self.found), "groups": groups}
            | asdict(self.coverage),
        }
