"""Decisions as a CSV to fill in."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from runnerup.records.files.tables import csv_bytes, read_table
from runnerup.records.files.writing import write_atomically
from runnerup.records.labels.reading import EXPECTED
from runnerup.records.traces.rows import Row, shuffle_key
from runnerup.report.build import Report
from runnerup.report.excerpts import Excerpts
from runnerup.selection import UsageError

SAMPLE_SIZE = 100
MOST_WITH_HISTORY = 5000
_HEADER_OF_0_1 = (
    EXPECTED,
    "message",
    "decision_model_picked",
    "chat_model_called",
    "confidence",
    "counts_for_verdict",
    "step",
    "span_id",
    "trace_id",
)
_HEADER = (*_HEADER_OF_0_1[:2], "history", *_HEADER_OF_0_1[2:])


def refuse_filled_in(path: str) -> None:
    """Only an export that nobody has touched may be replaced."""
    if not Path(path).is_file() or not Path(path).stat().st_size:
        return
    try:
        entries = read_table(path, [[column] for column in _HEADER_OF_0_1])
    except UsageError:
        raise UsageError(f"{path} exists and is not an export of ours; use another name") from None
    ours = (_HEADER, _HEADER_OF_0_1)
    if any(entry.text(EXPECTED) or tuple(entry.cells) not in ours for entry in entries):
        raise UsageError(
            f"{path} has been filled in, so it is kept; export to another name, "
            "and give each file with --labels"
        )


def disagreements(report: Report, most: int | None = None) -> list[Row]:
    """Those not yet labelled: first the ones that the verdict counts, in its random order."""
    rows = chain(report.units.to_label, report.units.withheld, _uncounted_disagreements(report))
    return list(islice((row for row in rows if row.span_id not in report.expected), most))


def _uncounted_disagreements(report: Report) -> Iterator[Row]:
    counted = {*report.units.to_label, *report.units.withheld}
    others = [r for r in report.rows if r.agreed is False and r.has_own_pick and r not in counted]
    yield from sorted(others, key=shuffle_key)


def spot_check(report: Report) -> list[Row]:
    """The next few on which a person should check a model's labels."""
    check = report.recommendation.spot_check
    if check is None:
        raise UsageError(
            "there is nothing to spot-check: no label from a model counts toward the verdict; "
            + (
                "a write counts only if RUNNERUP_ALLOW_FORCE names it"
                if any(write.labelled for write in report.recommendation.writes)
                else "give the file that `runnerup label` wrote with --labels"
            )
        )
    return [row for row in report.units.to_label if row.span_id in check.to_label]


def random_sample(report: Report) -> list[Row]:
    """Runs' first decisions, drawn whether or not the models agreed, less those labelled."""
    firsts = (row for row in report.rows if not row.step and row.agreed is not None)
    drawn = heapq.nsmallest(SAMPLE_SIZE, firsts, key=lambda row: shuffle_key(row, "sample"))
    return [row for row in drawn if row.span_id not in report.expected]


def export(path: str, rows: list[Row], report: Report, excerpts: Excerpts) -> None:
    refuse_filled_in(path)
    write_atomically(path, csv_bytes(_HEADER, _cells(rows, report, excerpts)), private=True)


def _cells(rows: list[Row], report: Report, excerpts: Excerpts) -> Iterator[tuple[str, ...]]:
    counted = set(report.units.to_label)
    for position, row in enumerate(rows):
        yield (
            "",
            excerpts.quote(row),
            excerpts.of(row).as_text() if position < MOST_WITH_HISTORY else "",
            row.choice or "",
            ", ".join(row.first_called or row.called),
            f"{row.confidence:.2f}",
            "yes" if row in counted else "no",
            str(row.step),
            row.span_id,
            row.trace_id,
        )
