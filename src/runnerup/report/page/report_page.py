"""The report as one HTML page, of a size that can be mailed however long the log."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from typing import NamedTuple

from runnerup.records.grades import DIAGNOSES
from runnerup.records.traces.rows import Row
from runnerup.report.build import Report
from runnerup.report.excerpts import Excerpts
from runnerup.report.findings.finding import KINDS as FINDING_KINDS
from runnerup.report.findings.suspicious import KINDS, is_suspicious, was_wrong
from runnerup.report.page.listing import Listing, reading_order
from runnerup.report.page.page_data import page_data
from runnerup.report.page.rendering import render
from runnerup.report.verdict.evidence import gain_of
from runnerup.selection import NO_TOOL, Outcome

_MOST_BYTES = 4_500_000
_SCRIPTS = ("report/steps.js", "report/answers.js", "report/labelling.js")
_MATRIX_TOOLS = 12
_MOST_TOOLS = 500
_NEAR_TIE = 0.1
_TAGS = {
    **{kind: name.capitalize() for kind, (name, _) in FINDING_KINDS.items()},
    "suspicious": "Suspicious",
    "disagreed": "The models disagreed",
    "agreed": "The models agreed",
    "forced": "Forced",
    "redone": "Redone",
    "no_decision": "No decision",
    "labelled": "Labelled",
    "win": "Only the decision model was right",
    "loss": "Only the chat model was right",
    **DIAGNOSES,
}


class Commands(NamedTuple):
    """What the page tells its reader to run or set."""

    again: str
    """It makes this page again."""
    check: str
    capture: str


class ToolUse(NamedTuple):
    name: str
    calls: int
    findings: int
    suspicious: int


def report_page(report: Report, listing: Listing, excerpts: Excerpts, commands: Commands) -> str:
    matrix_tools, tools = _matrix_tools(report), _tool_uses(report)
    kinds_at = defaultdict(list)
    for finding in report.findings.found:
        kinds_at[finding.span_id].append(finding.kind)
    while True:
        runs = [
            (run, {tag for row in run for tag in (*_tags(row, report), *kinds_at[row.span_id])})
            for run in sorted(listing.runs, key=reading_order)
        ]
        runs.sort(key=lambda each: each[1].isdisjoint(FINDING_KINDS))
        used = set[str]().union(*(tags for _, tags in runs))
        rows = [row for run in listing.runs for row in run]
        page = render(
            "report/index.html",
            scripts=_SCRIPTS,
            report=report,
            commands=commands,
            listing=listing,
            runs=runs,
            data=page_data(report, listing, excerpts) | {"capture": commands.capture},
            tags={tag: title for tag, title in _TAGS.items() if tag in used},
            listed_tools=sorted({tool for row in rows for tool in row.called}),
            listed_agents=sorted({row.agent for row in rows if row.agent}),
            listed_points=sorted({row.point for row in rows}),
            tools=tools,
            matrix_tools=matrix_tools,
            near_ties=[r for r in report.summary.closest_calls if (r.margin or 0) <= _NEAR_TIE],
            kinds_at=kinds_at,
            quote=excerpts.quote,
            is_suspicious=is_suspicious,
            was_wrong=was_wrong,
            FINDING_KINDS=FINDING_KINDS,
            KINDS=KINDS,
            DIAGNOSES=DIAGNOSES,
        )
        if len(page.encode(errors="replace")) <= _MOST_BYTES or not any(listing.rows()):
            return page
        listing = listing.smaller()


def _tool_uses(report: Report) -> list[ToolUse]:
    """Those with the most wrong first."""
    calls = Counter(tool for row in report.rows for tool in row.called if tool != NO_TOOL)
    findings = Counter(finding.tool for finding in report.findings.found)
    suspicious = Counter(row.first_called[0] for row in report.suspicious.rows)
    uses = (ToolUse(tool, count, findings[tool], suspicious[tool]) for tool, count in calls.items())
    return heapq.nlargest(_MOST_TOOLS, uses, key=lambda u: (u.findings, u.suspicious, u.calls))


def _tags(row: Row, report: Report) -> list[str]:
    expected, grade = report.expected.get(row.span_id, ()), report.grades.get(row.span_id)
    disagreed = row.has_own_pick and row.agreed is False
    holds = {
        "suspicious": is_suspicious(row),
        "disagreed": disagreed,
        "agreed": row.has_own_pick and row.agreed,
        "forced": row.outcome == Outcome.FORCED,
        "redone": row.replaced,
        "no_decision": row.choice is None,
        "labelled": expected,
        "win": disagreed and gain_of(row, expected) > 0,
        "loss": disagreed and gain_of(row, expected) < 0,
    }
    diagnosis = [grade.diagnosis] if grade and grade.diagnosis else []
    return [tag for tag, true in holds.items() if true] + diagnosis


def _matrix_tools(report: Report) -> list[str]:
    """The tools most often in a disagreement, then the most used."""
    confused: Counter[str] = Counter()
    used: Counter[str] = Counter()
    for choice, calls in report.summary.confusion.items():
        for called, count in calls.items():
            for tool in (choice, called):
                used[tool] += count
                confused[tool] += count * (choice != called)
    return sorted(heapq.nlargest(_MATRIX_TOOLS, used, key=lambda t: (confused[t], used[t])))
