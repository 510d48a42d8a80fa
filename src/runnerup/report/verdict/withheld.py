"""For each tool that writes and is not allowed: what forcing it would have fixed, and caused."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from runnerup.records.labels.expected import Expected
from runnerup.report.verdict.evidence import gain_of
from runnerup.report.verdict.units import Units


@dataclass(frozen=True, slots=True)
class WrongWrite:
    span_id: str
    trace_id: str
    message: str


@dataclass(frozen=True, slots=True)
class WithheldWrite:
    tool: str
    threshold: float
    would_change: int
    """Steps where it was a confident pick, and the chat model did not call it."""
    labelled: int
    would_fix: int
    wrong_writes: list[WrongWrite]


def withheld_writes(
    units: Units, expected: Mapping[str, Expected], threshold: float
) -> list[WithheldWrite]:
    by_tool = defaultdict(list)
    for row in units.withheld:
        if row.confidence >= threshold:
            by_tool[row.choice or ""].append(row)
    found = []
    for tool, rows in sorted(by_tool.items()):
        labelled = [row for row in rows if expected.get(row.span_id)]
        fixed = sum(gain_of(row, expected[row.span_id]) > 0 for row in labelled)
        wrong = [
            WrongWrite(row.span_id, row.trace_id, row.message)
            for row in labelled
            if tool not in expected[row.span_id]
        ]
        found.append(WithheldWrite(tool, threshold, len(rows), len(labelled), fixed, wrong))
    return found
