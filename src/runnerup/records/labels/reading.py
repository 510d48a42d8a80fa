"""Reading label and case files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runnerup.records.files.tables import read_table
from runnerup.records.files.text import Decoder
from runnerup.records.labels.expected import as_typed
from runnerup.selection import UsageError
from runnerup.support.words import clip

EXPECTED, LABELLER = "expected", "labeller"
KEYS = ("span_id", "trace_id", "message")
# `runnerup label` writes KIND:NAME, and a model's bare name nearly always has a version.
_MODEL_NAME = re.compile(r"[:\d]")


@dataclass(frozen=True, slots=True, kw_only=True)
class Label:
    expected: str
    """As it was typed; see `tools_named`. Empty for a case that is not labelled."""
    span_id: str = ""
    trace_id: str = ""
    message: str = ""
    labeller: str = ""
    """The model that wrote it, such as `chat:gpt-4.1`, or empty for a person."""
    place: str = "a label"


def read_labels(path: str | Path, decoder: Decoder | None = None) -> list[Label]:
    """The rows that are labelled, and those on which a model abstained."""
    labels = [label for label in _read(path, KEYS, decoder) if label.expected or label.labeller]
    for label in labels:
        if not (label.span_id or label.trace_id or label.message):
            raise UsageError(f"{label.place} has a label but no span_id, trace_id or message")
    return labels


def read_cases(path: str | Path, decoder: Decoder | None = None) -> list[Label]:
    """Every row with a message, labelled or not."""
    cases = [case for case in _read(path, ["message"], decoder) if case.message or case.expected]
    for case in cases:
        if not case.message:
            raise UsageError(f"{case.place} has a label but no message")
    if not cases:
        raise UsageError(f"{path} has no cases")
    return cases


def _read(path: str | Path, keys: Sequence[str], decoder: Decoder | None) -> list[Label]:
    entries = read_table(path, [[EXPECTED], keys], decoder)
    names = {entry.text(LABELLER) for entry in entries}
    people = sorted(name for name in names if name and not _MODEL_NAME.search(name))
    if people and decoder:  # A model taken for a person would skip the spot check.
        decoder.warn(
            f"In {path}, the labeller {clip(' or '.join(people), 80)} was taken for a person. "
            "Write a model as chat:NAME."
        )
    return [
        Label(
            expected=as_typed(entry.cells.get(EXPECTED)),
            span_id=_identifier(entry.text("span_id")),
            trace_id=_identifier(entry.text("trace_id")),
            message=entry.text("message"),
            labeller=name if _MODEL_NAME.search(name := entry.text(LABELLER)) else "",
            place=entry.place,
        )
        for entry in entries
    ]


def _identifier(text: str) -> str:
    return text.lower().strip("'=\" ").removeprefix("0x")
