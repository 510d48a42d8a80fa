"""Cases as a Phoenix dataset, in both directions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runnerup.formats.fields import to_json
from runnerup.records.labels.expected import as_typed
from runnerup.records.labels.reading import EXPECTED, Label
from runnerup.records.traces.phoenix import Phoenix
from runnerup.selection import UsageError
from runnerup.support.hashing import short_hash
from runnerup.support.words import suggest
from runnerup.trials.experiment.plan import Case, cases_of

MESSAGE = "message"


@dataclass(frozen=True, slots=True)
class Dataset:
    id: str
    version: str
    cases: list[Case]
    example_ids: list[str]
    """Parallel to the cases."""


def read_dataset(phoenix: Phoenix, name: str) -> Dataset:
    with phoenix.calling():
        try:
            found = phoenix.client.datasets.get_dataset(dataset={"name": name}, timeout=60)
        except ValueError:
            names = [dataset["name"] for dataset in phoenix.client.datasets.list()]
            hint = f"; {suggest(name, names)}" if names else ""
            raise UsageError(
                f"Phoenix at {phoenix.url} has no dataset named {name!r}{hint}"
            ) from None
    return _dataset_of(found)


def upload_cases(phoenix: Phoenix, path: str, cases: Sequence[Case]) -> Dataset:
    """The name ends in a hash of the cases, so that no other dataset is ever written over."""
    inputs = [{MESSAGE: case.label.message} for case in cases]
    outputs = [{EXPECTED: case.label.expected} for case in cases]
    name = f"{Path(path).name.partition('.')[0]}-{short_hash(to_json([inputs, outputs]))[:8]}"
    with phoenix.calling():
        try:
            found = phoenix.client.datasets.get_dataset(dataset={"name": name}, timeout=60)
        except ValueError:
            found = phoenix.client.datasets.create_dataset(
                name=name, inputs=inputs, outputs=outputs, timeout=60
            )
    dataset = _dataset_of(found)
    if _contents(dataset.cases) != _contents(cases):
        raise UsageError(
            f"the dataset {name} was edited in Phoenix; give phoenix:{name} as the cases, "
            "or rename it there"
        )
    return dataset


def _contents(cases: Sequence[Case]) -> list[tuple[str, str]]:
    return sorted((case.label.message, case.label.expected) for case in cases)


def _dataset_of(found: Any) -> Dataset:
    labels = []
    for number, example in enumerate(found.examples, 1):
        place = f"example {number} of the dataset {found.name}"
        message = _field(example["input"], MESSAGE)
        expected = _field(example["output"], EXPECTED, or_list=True)
        if not message:
            raise UsageError(f"{place} needs text under {MESSAGE!r} in its input")
        if expected is None:
            raise UsageError(f"{place} needs a tool's name under {EXPECTED!r} in its output")
        labels.append(Label(message=message, expected=expected, place=place))
    if not labels:
        raise UsageError(f"the dataset {found.name} has no examples")
    ids = [example.get("node_id") or example["id"] for example in found.examples]
    return Dataset(found.id, found.version_id, cases_of(labels), ids)


def _field(values: Mapping[str, Any], name: str, *, or_list: bool = False) -> str | None:
    """The text under this name, or under the only name that there is; `None` if unclear."""
    named = [value for key, value in values.items() if key.strip().lower() == name]
    candidates = named or list(values.values()) or [None]
    value = candidates[0]
    is_clear = isinstance(value, str | None) or (or_list and isinstance(value, list))
    return as_typed(value) if is_clear and len(candidates) == 1 else None
