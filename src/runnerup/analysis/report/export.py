"""Decisions as a CSV to fill in."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from pathlib import Path

from runnerup.analysis.common.files import write_atomically
from runnerup.analysis.common.tables import csv_bytes, read_table
from runnerup.analysis.labels.reading import EXPECTED
from runnerup.analysis.report.build import Report
from runnerup.analysis.traces.rows import Row, shuffle_key
from runnerup.selection import UsageError

SAMPLE_SIZE = 100
_HEADER = (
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


def refuse_filled_in(path: str) -> None:
    """Only an export that nobody has touched may be replaced."""
    if not Path(path).is_file() or not Path(path).stat().st_size:
        return
    try:
        entries = read_table(path, [[column] for column in _HEADER])
    except UsageError:
        raise UsageError(f"{path} exists and is not an export of ours; use another name") from None
    if any(entry.text(EXPECTED) or tuple(entry.cells) != _HEADER for entry in entries):
        raise UsageError(
            f"{path} has been filled in, so it is kept; export to another name, "
            "and give each file with --labels"
        )


def disagreements(report: Report) -> list[Row]:
    """Those not yet labelled: first the ones that the verdict counts, in its random order."""
    counted = report.units.to_label
    asked = set(counted)
    others = [r for r in report.rows if r.is_free and r.agreed is False and r not in asked]
    rows = counted + sorted(others, key=shuffle_key)
    return [row for row in rows if row.span_id not in report.expected]


def random_sample(report: Report) -> list[Row]:
    """Runs' first decisions, drawn whether or not the models agreed, less those labelled."""
    firsts = (row for row in report.rows if not row.step and row.agreed is not None)
    drawn = heapq.nsmallest(SAMPLE_SIZE, firsts, key=lambda row: shuffle_key(row, "sample"))
    return [row for row in drawn if row.span_id not in report.expected]


def export(path: str, rows: list[Row], report: Report) -> None:
    refuse_filled_in(path)
    write_atomically(path, csv_bytes(_HEADER, _cells(rows, report)), private=True)


def _cells(rows: list[Row], report: Report) -> Iterator[tuple[str, ...]]:
    counted = set(report.units.to_label)
    for row in rows:
        yield (
            "",
            row.message,
            row.choice or "",
            ", ".join(row.called),
            f"{row.confidence:.2f}",
            "yes" if row in counted else "no",
            str(row.step),
            row.span_id,
            row.trace_id,
        )
