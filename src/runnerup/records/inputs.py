"""Decisions together with their labels, from files and from Phoenix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from runnerup.records.annotations import read_annotations
from runnerup.records.files.text import Decoder
from runnerup.records.grades import Grade
from runnerup.records.labels.expected import Expected
from runnerup.records.labels.matching import ModelLabel, match_labels
from runnerup.records.labels.reading import read_labels
from runnerup.records.traces.rows import Row
from runnerup.records.traces.sources import Reading, read_sources, size_of
from runnerup.selection import Point, UsageError
from runnerup.support.frontend import Progress


@dataclass(frozen=True, slots=True)
class Inputs:
    reading: Reading
    rows: list[Row]
    """The steps at which a tool or a route was chosen."""
    shortlists: list[Row]
    """Apart, since what a shortlist kept is no pick to label, grade or learn from."""
    expected: dict[str, Expected]
    """The right tools, by span id."""
    by_model: dict[str, ModelLabel]
    """What models said, abstentions and labels that a person overruled included."""
    grades: dict[str, Grade]
    """Those kept in Phoenix, by the span id of a run's first decision."""
    warnings: list[str]


def read_inputs(
    sources: Sequence[str],
    label_files: Sequence[str],
    decoder: Decoder,
    progress: Progress,
    **selection: Any,
) -> Inputs:
    """`selection` is for `read_sources`.

    A person's label outranks a model's, and then one in a file outranks one in Phoenix.
    """
    files = {path: read_labels(path, decoder) for path in label_files}
    blank = [f"Nothing is filled in under `expected` in {p}." for p in files if not files[p]]
    with progress("Reading", size_of(sources)) as advance:
        reading = read_sources(sources, advance=advance, **selection)
    rows = [row for row in reading.rows if row.point != Point.SHORTLIST]
    shortlists = [row for row in reading.rows if row.point == Point.SHORTLIST]
    if not (rows or selection.get("with_reviews")):
        raise UsageError(f"{', '.join(sources)} holds only shortlists, which `report` reads")
    matched = match_labels(chain.from_iterable(files.values()), rows)
    grades: dict[str, Grade] = {}
    if projects := reading.projects:
        with progress("Reading annotations", sum(map(len, projects.values()))) as advance:
            labels, grades = read_annotations(projects, advance)
        unsettled = [
            label for label in labels if label.labeller or label.span_id not in matched.by_person
        ]
        matched.fill_from(match_labels(unsettled, rows))
    warnings = reading.warnings + blank + matched.warnings
    return Inputs(reading, rows, shortlists, matched.expected, matched.by_model, grades, warnings)
