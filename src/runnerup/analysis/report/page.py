"""The report as one HTML page, of a size that can be mailed however long the log."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice

from runnerup.analysis.grading.grades import CORRECT, DIAGNOSES
from runnerup.analysis.page import render
from runnerup.analysis.report.build import Report
from runnerup.analysis.traces.rows import Row, shuffle_key
from runnerup.analysis.verdict.evidence import gain_of
from runnerup.selection import Outcome

_MOST_BYTES = 4_500_000
_MOST_LISTED = 2000
_MATRIX_TOOLS = 12
_TAGS = {
    "disagreed": "The models disagreed",
    "agreed": "The models agreed",
    "forced": "Forced",
    "no_decision": "No decision",
    "labelled": "Labelled",
    "win": "Only the decision model was right",
    "loss": "Only the chat model was right",
    **DIAGNOSES,
}


def report_page(report: Report) -> str:
    listed = _worth_listing(report)
    while True:
        entries = [(row, _tags(row, report)) for row in listed]
        used = set[str]().union(*(tags for _, tags in entries))
        page = render(
            "report.html",
            report=report,
            entries=entries,
            tags={tag: title for tag, title in _TAGS.items() if tag in used},
            matrix_tools=_matrix_tools(report),
            DIAGNOSES=DIAGNOSES,
        )
        if len(page.encode(errors="replace")) <= _MOST_BYTES or not listed:
            return page
        listed = listed[: len(listed) // 2]


def _worth_listing(report: Report) -> list[Row]:
    """Every decision of a short log. Of a long one, a random few of each kind."""

    def some(rows: Iterable[Row], count: int) -> list[Row]:
        return heapq.nsmallest(count, rows, key=shuffle_key)

    failures = (rows for kind, rows in report.diagnoses.items() if kind != CORRECT)
    disagreements = [row for row in report.rows if row.agreed is False]
    # Hashing a million ids to draw a few is slow, and an even stride is as fair.
    stride = max(len(report.rows) // _MOST_LISTED, 1)
    ranked = chain(
        *(some(rows, _MOST_LISTED // 8) for rows in failures),
        *(pair.examples for pair in report.summary.confused_pairs),
        report.summary.closest_calls,
        some((row for row in disagreements if row.span_id in report.expected), _MOST_LISTED // 8),
        some(disagreements, _MOST_LISTED // 4),
        some(report.rows[::stride], _MOST_LISTED),
    )
    listed = islice(dict.fromkeys(ranked), _MOST_LISTED)
    return sorted(listed, key=lambda row: (row.agreed is not False, -row.confidence))


def _tags(row: Row, report: Report) -> list[str]:
    expected, grade = report.expected.get(row.span_id, ()), report.grades.get(row.span_id)
    disagreed = row.is_free and row.agreed is False
    holds = {
        "disagreed": disagreed,
        "agreed": row.is_free and row.agreed,
        "forced": row.outcome == Outcome.FORCED,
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
