"""Reading label and case files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runnerup.records.files.tables import read_table
from runnerup.records.files.text import Decoder
from runnerup.records.labels.expected import as_typed
from runnerup.selection import UsageError
from runnerup.settings.model_kinds import KINDS
from runnerup.support.words import clip

EXPECTED, LABELLER = "expected", "labeller"
LOGGED = "logged"
"""The `kind` of a case that is a real step. A teacher invented those of other kinds."""
KEYS = ("span_id", "trace_id", "message")
_PERSON = "person:"
# What label files have always meant: `runnerup label` writes KIND:NAME, and models have versions.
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
    signed: str = ""
    """The `labeller` cell, as it was typed."""
    place: str = "a label"


def read_labels(path: str | Path, decoder: Decoder | None = None) -> list[Label]:
    """The rows that are labelled, and those on which a model abstained."""
    rows = _read(path, [[EXPECTED], KEYS], decoder)
    labels = [label for label in rows if label.expected or label.labeller]
    for label in labels:
        if not (label.span_id or label.trace_id or label.message):
            raise UsageError(f"{label.place} has a label but no span_id, trace_id or message")
    return labels


def read_cases(
    path: str | Path, decoder: Decoder | None = None, *, needs_expected: bool = True
) -> list[Label]:
    """Every row with a message, labelled or not."""
    needs = [[EXPECTED], ["message"]] if needs_expected else [["message"]]
    cases = [case for case in _read(path, needs, decoder) if case.message or case.expected]
    for case in cases:
        if not case.message:
            raise UsageError(f"{case.place} has a label but no message")
    if not cases:
        raise UsageError(f"{path} has no cases")
    return cases


def _read(path: str | Path, needs: Sequence[Sequence[str]], decoder: Decoder | None) -> list[Label]:
    entries = read_table(path, needs, decoder)
    return [
        Label(
            expected=as_typed(entry.cells.get(EXPECTED)),
            span_id=_identifier(entry.text("span_id")),
            trace_id=_identifier(entry.text("trace_id")),
            message=entry.text("message"),
            labeller=name if _is_model(name := entry.text(LABELLER)) else "",
            signed=name,
            place=entry.place,
        )
        for entry in entries
    ]


def _is_model(name: str) -> bool:
    return bool(_MODEL_NAME.search(name)) and not name.casefold().startswith(_PERSON)


def unclear_labellers(labels: Iterable[Label]) -> Iterator[str]:
    """Warnings for the names that do not say whether they are a person's or a model's."""
    clear = (_PERSON, *(f"{kind}:" for kind in KINDS))
    names = {label.signed for label in labels if not label.signed.casefold().startswith(clear)}
    if models := sorted(filter(_is_model, names)):
        yield (
            f"The labeller {clip(' or '.join(models), 80)} was taken for a model, whose labels "
            f"need a spot check. Write a person as {_PERSON}NAME, or empty the cell."
        )
    if people := sorted(names.difference(models, [""])):
        yield (
            f"The labeller {clip(' or '.join(people), 80)} was taken for a person. "
            f"Write a model as chat:NAME, and a person as {_PERSON}NAME."
        )


def _identifier(text: str) -> str:
    return text.lower().strip("'=\" ").removeprefix("0x")
