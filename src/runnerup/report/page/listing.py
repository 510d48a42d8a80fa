"""Which decisions the page shows: all of a short log, and the most telling of a long one."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from runnerup.records.grades import CORRECT
from runnerup.records.traces.rows import Row, shuffle_key
from runnerup.records.traces.runs import Run, runs_of
from runnerup.report import export
from runnerup.report.build import Report
from runnerup.report.findings.suspicious import Group, is_suspicious

_MOST_IN_RUNS = 2000
_FEW_RUNS = 100
_MOST_STEPS_PER_RUN = 30
_MOST_GROUPS = 40
_MOST_PER_GROUP = 10
_MOST_PER_QUEUE = 300


@dataclass(frozen=True, slots=True)
class Queue:
    """Steps to label. They are in random order, so any first few are a fair sample."""

    title: str
    purpose: str
    rows: list[Row]


@dataclass(frozen=True, slots=True)
class Listing:
    """In each list, what matters most comes first."""

    groups: list[tuple[Group, list[Row]]]
    queues: list[Queue]
    runs: list[Run]

    def rows(self) -> Iterator[Row]:
        return chain(
            *(rows for _, rows in self.groups), *(queue.rows for queue in self.queues), *self.runs
        )

    def halved(self) -> Listing:
        """Runs give way first. Done often enough, it leaves nothing."""
        if len(self.runs) > _FEW_RUNS:
            return replace(self, runs=self.runs[: len(self.runs) // 2])
        if all(len(rows) == 1 for _, rows in self.groups):
            groups = self.groups[: len(self.groups) // 2]
        else:
            groups = [(group, rows[: (len(rows) + 1) // 2]) for group, rows in self.groups]
        queues = [replace(q, rows=q.rows[: len(q.rows) // 2]) for q in self.queues if q.rows[1:]]
        return Listing(groups, queues, self.runs[: len(self.runs) // 2])


def choose_listing(report: Report) -> Listing:
    groups = report.suspicious.groups[:_MOST_GROUPS]
    return Listing(
        groups=[(group, group.rows[:_MOST_PER_GROUP]) for group in groups],
        queues=[queue for queue in _queues(report) if queue.rows],
        runs=list(_runs_around(_worth_listing(report), report)),
    )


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
    ranked = chain(
        report.summary.closest_calls,
        *(some(rows, _MOST_IN_RUNS // 8) for rows in failures),
        report.suspicious.rows[: _MOST_IN_RUNS // 8],
        some((row for row in disagreements if row.span_id in report.expected), _MOST_IN_RUNS // 8),
        some(disagreements, _MOST_IN_RUNS // 4),
        some(report.rows[::stride], _MOST_IN_RUNS),
    )
    return list(islice(dict.fromkeys(ranked), _MOST_IN_RUNS))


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
