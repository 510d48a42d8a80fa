"""Which models wrote labels, how often a person agreed, and why they may not be impartial."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from runnerup.models.local.fitted_file import read_fitted
from runnerup.records.labels.expected import Expected, accepts
from runnerup.records.labels.matching import ModelLabel
from runnerup.records.traces.rows import Row
from runnerup.report.fitted_files import fitted_path
from runnerup.selection import DecisionError
from runnerup.settings import Settings
from runnerup.settings.model_kinds import KINDS

_SNAPSHOT = re.compile(r"[-@:](\d{4}-?\d\d-?\d\d|latest)(-v\d.*)?$")


@dataclass(frozen=True, slots=True)
class Labeller:
    name: str
    labels: int
    abstained: int
    checked: int
    """Its labels on decisions that a person has labelled too."""
    agreed: int
    """Those of them that share a tool with the person's."""
    also: list[str]
    """Its other parts in these decisions: `teacher`, `decision_model` or `chat_model`."""


def labellers_of(
    rows: Sequence[Row],
    expected: Mapping[str, Expected],
    by_model: Mapping[str, ModelLabel],
    settings: Settings,
) -> list[Labeller]:
    if not by_model:
        return []
    labelled: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if label := by_model.get(row.span_id):
            labelled[label.labeller].append(row)
    labellers = []
    for name, its_rows in labelled.items():
        labels = [(row.span_id, by_model[row.span_id]) for row in its_rows]
        given = [(span_id, label) for span_id, label in labels if label.expected]
        checks = [accepts(expected[s], label.expected) for s, label in given if label.checked]
        deciders = {row.model for row in its_rows}
        parts = {
            "teacher": _teachers(deciders, settings),
            "decision_model": deciders,
            "chat_model": {row.chat_model for row in its_rows},
        }
        also = [part for part, models in parts.items() if _bare(name) in map(_bare, models)]
        labellers.append(
            Labeller(name, len(given), len(labels) - len(given), len(checks), sum(checks), also)
        )
    return labellers


def _teachers(deciders: Iterable[str], settings: Settings) -> Iterator[str]:
    for decider in deciders:
        if path := fitted_path(decider, settings):
            with suppress(DecisionError):
                yield read_fitted(path).teacher or ""


def _bare(model: str) -> str:
    """`chat:openai/gpt-4.1` and `gpt-4.1-2025-04-14` are one model."""
    kind, _, name = model.casefold().partition(":")
    name = name if name and kind in KINDS else model.casefold()
    return _SNAPSHOT.sub("", name.rpartition("/")[2])
