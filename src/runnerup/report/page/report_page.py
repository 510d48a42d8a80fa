"""The report as one HTML page, of a size that can be mailed however long the log."""

from __future__ import annotations

import heapq
from collections import Counter

from runnerup.records.grades import DIAGNOSES
from runnerup.records.traces.rows import Row
from runnerup.report.build import Report
from runnerup.report.excerpts import Excerpts
from runnerup.report.findings.suspicious import KINDS, is_suspicious, was_wrong
from runnerup.report.page.listing import Listing, reading_order
from runnerup.report.page.page_data import page_data
from runnerup.report.page.rendering import render
from runnerup.report.verdict.evidence import gain_of
from runnerup.selection import Outcome

_MOST_BYTES = 4_500_000
_SCRIPTS = ("report/steps.js", "report/answers.js", "report/labelling.js")
_MATRIX_TOOLS = 12
_TAGS = {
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


def report_page(report: Report, listing: Listing, excerpts: Excerpts, command: str) -> str:
    """`command` makes this page again, and is shown with the file that it saves labels to."""
    matrix_tools = _matrix_tools(report)
    while True:
        runs = [
            (run, sorted({tag for row in run for tag in _tags(row, report)}))
            for run in sorted(listing.runs, key=reading_order)
        ]
        used = set[str]().union(*(tags for _, tags in runs))
        page = render(
            "report/index.html",
            scripts=_SCRIPTS,
            report=report,
            command=command,
            listing=listing,
            runs=runs,
            data=page_data(listing, excerpts),
            tags={tag: title for tag, title in _TAGS.items() if tag in used},
            matrix_tools=matrix_tools,
            quote=excerpts.quote,
            is_suspicious=is_suspicious,
            was_wrong=was_wrong,
            KINDS=KINDS,
            DIAGNOSES=DIAGNOSES,
        )
        if len(page.encode(errors="replace")) <= _MOST_BYTES or not any(listing.rows()):
            return page
        listing = listing.halved()


def _tags(row: Row, report: Report) -> list[str]:
    expected, grade = report.expected.get(row.span_id, ()), report.grades.get(row.span_id)
    disagreed = row.is_free and row.agreed is False
    holds = {
        "suspicious": is_suspicious(row),
        "disagreed": disagreed,
        "agreed": row.is_free and row.agreed,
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
