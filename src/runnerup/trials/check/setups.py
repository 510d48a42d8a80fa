"""What the chat model was given, and how that has changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from runnerup.trials.runner.choices import MODEL, TOOL

Setup = dict[str, list[str]]
"""Every value that each part had, since cases may meet different agents."""


class Change(NamedTuple):
    part: str
    """`model`, `instructions` or `tool`."""
    how: str
    name: str = ""
    """The tool, or the model before and after."""


def merged(setups: Iterable[Mapping[str, str]]) -> Setup:
    values: dict[str, set[str]] = {}
    for setup in setups:
        for part, value in setup.items():
            values.setdefault(part, set()).add(value)
    return {part: sorted(seen) for part, seen in values.items()}


def changes(before: Setup, after: Setup) -> list[Change]:
    found = []
    for part in sorted({*before, *after}):
        old, new = before.get(part, []), after.get(part, [])
        if new and set(new) <= set(old):
            continue
        if part.startswith(TOOL):
            how = "changed" if old and new else "added" if new else "removed"
            found.append(Change("tool", how, part.removeprefix(TOOL)))
        else:
            models = " -> ".join(", ".join(names) or "unknown" for names in (old, new))
            found.append(Change(part, "changed", models if part == MODEL else ""))
    return found
