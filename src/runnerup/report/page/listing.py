"""Which decisions the page shows: all of a short log, and the most telling of a long one."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TypeVar

from runnerup.records.grades import CORRECT
from runnerup.records.traces.reviews import ReviewRow
from runnerup.records.traces.rows import Row, shuffle_key
from runnerup.records.traces.runs import Run, runs_of
from runnerup.report import export
from runnerup.report.build import Report
from runnerup.report.findings.finding import Finding
from runnerup.report.findings.suspicious import Group, is_suspicious

_MOST_IN_RUNS = 2000
_FEW_RUNS = 100
_MOST_STEPS_PER_RUN = 200
_MOST_IN_GROUPS = 1500
_RUNS_PER_TOOL = 10
_MOST_PER_QUEUE = 300
_Key = TypeVar("_Key")
_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Queue:
    """Steps to label. They are in random order, so any first few are a fair sample."""

    title: str
    purpose: str
    rows: list[Row]


@dataclass(frozen=True, slots=True)
class Listing:
    """In each list, what matters most comes first."""

    findings: dict[tuple[str, str], list[Finding]]
    """By kind and tool."""
    suspicious: dict[Group, list[Row]]
    dropped: dict[str, list[Row]]
    """Shortlists, by the likely tool that they dropped."""
    queues: list[Queue]
    runs: list[Run]
    is_shortened: bool = False
    """Long conversations are cut down."""

    def rows(self) -> Iterator[Row | ReviewRow]:
        return chain(
            (finding.shown_by for found in self.findings.values() for finding in found),
            *self.suspicious.values(),
            *self.dropped.values(),
            *(queue.rows for queue in self.queues),
            *self.runs,
        )

    def smaller(self) -> Listing:
        """Runs give way first, then long text, then all else. In the end nothing is left."""
        runs = self.runs[: len(self.runs) // 2]
        if len(self.runs) > _FEW_RUNS:
            return replace(self, runs=runs)
        if not self.is_shortened:
            return replace(self, is_shortened=True)
        queues = [replace(q, rows=q.rows[: len(q.rows) // 2]) for q in self.queues if q.rows[1:]]
        groups = _halved(self.findings), _halved(self.suspicious), _halved(self.dropped)
        return Listing(*groups, queues, runs, is_shortened=True)


def choose_listing(report: Report) -> Listing:
    suspicious = {group: group.rows for group in report.suspicious.groups}
    return Listing(
        findings=_within(_MOST_IN_GROUPS, report.findings.groups),
        suspicious=_within(_MOST_IN_GROUPS, suspicious),
        dropped=_within(_MOST_IN_GROUPS, report.shortlists.by_tool),
        queues=[queue for queue in _queues(report) if queue.rows],
        runs=list(_runs_around(_worth_listing(report), report)),
    )


def _halved(groups: dict[_Key, list[_Item]]) -> dict[_Key, list[_Item]]:
    return _within(sum(map(len, groups.values())) // 2, groups)


def _within(room: int, groups: dict[_Key, list[_Item]]) -> dict[_Key, list[_Item]]:
    """The first of each group, then the second of each, and so on, while there is room."""
    places = (
        (rank, order)
        for order, items in enumerate(groups.values())
        for rank in range(min(len(items), room))
    )
    kept = Counter(order for _, order in heapq.nsmallest(room, places))
    return {key: items[: kept[n]] for n, (key, items) in enumerate(groups.items()) if kept[n]}


def reading_order(run: Run) -> tuple[float, bool]:
    """The least likely call first, then other disagreements."""
    lowest = min((row.called_probability or 0.0 for row in run if is_suspicious(row)), default=1)
    return lowest, all(row.agreed is not False for row in run)


def _queues(report: Report) -> Iterator[Queue]:
    if report.recommendation.spot_check:
        yield Queue(
            "Spot check",
            "A model wrote the labels so far. Your answers to these few put them to the test.",
            export.spot_check(report),
        )
    rows = export.disagreements(report, _MOST_PER_QUEUE)
    purpose = "These show how often a suspicious call is really wrong."
    if counted := len(set(rows).intersection(report.units.to_label)):
        which = "all" if counted == len(rows) else f"the first {counted}"
        purpose += f" The verdict on gating counts {which}."
    yield Queue("Disagreements", purpose, rows)
    yield Queue(
        "Random sample",
        "These measure each model's accuracy.",
        export.random_sample(report),
    )


def _worth_listing(report: Report) -> list[Row]:
    def some(rows: Iterable[Row], count: int) -> list[Row]:
        return heapq.nsmallest(count, rows, key=shuffle_key)

    failures = (rows for kind, rows in report.diagnoses.items() if kind != CORRECT)
    disagreements = [row for row in report.rows if row.agreed is False]
    # Hashing a million ids to draw a few is slow, and an even stride is as fair.
    stride = max(len(report.rows) // _MOST_IN_RUNS, 1)
    with_findings = {finding.span_id for finding in report.findings.found[: _MOST_IN_RUNS // 8]}
    ranked = chain(
        (row for row in report.rows if row.span_id in with_findings),
        islice(_a_few_of_each_tool(report.rows), _MOST_IN_RUNS // 4),
        report.summary.closest_calls,
        *(some(rows, _MOST_IN_RUNS // 8) for rows in failures),
        report.suspicious.rows[: _MOST_IN_RUNS // 8],
        some((row for row in disagreements if row.span_id in report.expected), _MOST_IN_RUNS // 8),
        some(disagreements, _MOST_IN_RUNS // 4),
        some(report.rows[::stride], _MOST_IN_RUNS),
    )
    return list(islice(dict.fromkeys(ranked), _MOST_IN_RUNS))


def _a_few_of_each_tool(rows: Sequence[Row]) -> Iterator[Row]:
    """So that a tool which is seldom called still has its list."""
    seen: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        if seen[row.called] < _RUNS_PER_TOOL:
            seen[row.called] += 1
            yield row


def _runs_around(wanted: list[Row], report: Report) -> Iterator[Run]:
    """The runs that hold these rows, in the rows' order. Of a very long run, its start and them."""
    turns = {(row.conversation, row.message_key) for row in wanted}
    rank = {row: position for position, row in enumerate(wanted)}
    runs = runs_of(row for row in report.rows if (row.conversation, row.message_key) in turns)
    found = [run for run in runs if any(row in rank for row in run)]
    room = _MOST_IN_RUNS
    for run in sorted(found, key=lambda run: min(rank[row] for row in run if row in rank)):
        steps = [row for at, row in enumerate(run) if at < _MOST_STEPS_PER_RUN or row in rank]
        yield steps[:room]
        room -= len(steps)
        if room <= 0:
            return
