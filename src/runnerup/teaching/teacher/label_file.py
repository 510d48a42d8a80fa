"""`runnerup label`: which decisions to label, and the file that the labels go to."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runnerup.records.files.journal import lines_of
from runnerup.records.files.tables import csv_bytes, read_table, with_rows_added
from runnerup.records.files.text import Decoder
from runnerup.records.files.writing import write_atomically
from runnerup.records.labels.expected import as_typed, to_cell, to_json
from runnerup.records.labels.reading import EXPECTED, LABELLER, read_labels
from runnerup.records.traces.rows import Row, shuffle_key
from runnerup.report.verdict.units import Units
from runnerup.selection import UsageError
from runnerup.teaching.teacher.labelling import TeacherLabel, label_request
from runnerup.teaching.teacher.teacher import Teacher

_HEADER = (EXPECTED, LABELLER, "message", "reason", "step", "span_id", "trace_id")
_NEEDS = ([EXPECTED], [LABELLER], ["span_id"])


def in_labelling_order(rows: Sequence[Row], units: Units, *, every: bool) -> list[Row]:
    """The disagreements that the verdict weighs, in its order; with `every`, then the rest."""
    counted = units.to_label + units.withheld
    if not every:
        return counted
    rest = sorted(set(rows).difference(counted), key=lambda row: shuffle_key(row, "sample"))
    return counted + rest


class LabelFile:
    """It is only added to, since a person may have corrected rows or written notes in it."""

    def __init__(self, path: str, labeller: str, decoder: Decoder) -> None:
        self._path, self._labeller = path, labeller
        self._is_json = path.lower().endswith((".jsonl", ".json", ".ndjson"))
        self._decoder = decoder
        self.span_ids: set[str] = set()
        self._read()

    def _read(self) -> bool:
        """Whether there is a table to add to."""
        if Path(self._path).is_dir():
            raise UsageError(f"--output {self._path!r} is a folder; name a file")
        if not Path(self._path).is_file() or not Path(self._path).stat().st_size:
            return False
        try:
            read_table(self._path, _NEEDS, self._decoder)
        except UsageError:
            problem = "exists, and is not a teacher's labels; use another name"
            raise UsageError(f"{self._path} {problem}") from None
        labels = read_labels(self._path, Decoder(self._decoder.encoding))
        for other in {label.labeller for label in labels} - {"", self._labeller}:
            raise UsageError(f"{self._path} holds the labels of {other}; use another name")
        self.span_ids = {label.span_id for label in labels}
        return True

    def add(self, labels: Sequence[tuple[Row, TeacherLabel]]) -> None:
        exists = self._read()  # Again, since it may have been edited while the teacher worked.
        new = [
            self._cells(row, answer) for row, answer in labels if row.span_id not in self.span_ids
        ]
        if not new:
            return
        if exists:
            content = with_rows_added(self._path, _NEEDS, new, self._decoder)
        elif self._is_json:
            content = lines_of(new)
        else:
            content = csv_bytes(_HEADER, (list(map(as_typed, cells.values())) for cells in new))
        write_atomically(self._path, content, private=True)

    def _cells(self, row: Row, answer: TeacherLabel) -> dict[str, Any]:
        expected = (to_json(answer.expected) or "") if self._is_json else to_cell(answer.expected)
        cells = (expected, self._labeller, row.message, answer.reason, row.step)
        return dict(zip(_HEADER, (*cells, row.span_id, row.trace_id), strict=True))


def label(teacher: Teacher, rows: Sequence[Row], output: LabelFile) -> list[TeacherLabel]:
    """The labels so far are written, whatever stops the teacher."""
    steps = {row: row.content.step for row in rows if row.content}
    requests = list(map(label_request, steps.values()))
    try:
        teacher.answers(requests, "conversations and tools", answered_before=bool(output.span_ids))
    finally:
        answers = zip(steps, map(teacher.stored, requests), strict=True)
        labels = [(row, answer) for row, answer in answers if answer is not None]
        output.add(labels)
    return [answer for _, answer in labels]
