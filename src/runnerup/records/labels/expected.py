"""The tools that a label accepts, and how they are spelled in files and sentences."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from contextlib import suppress

from runnerup.selection import NO_TOOL

Expected = tuple[str, ...]
"""Exact names, or `(none)`. Any one of them is right. Empty where nothing is labelled."""

NO_TOOL_WORDS = (NO_TOOL, "none", "no tool", "no_tool", "(no tool)")
_OR = "|"


def accepts(expected: Expected, tools: Iterable[str]) -> bool:
    """Whether any of these tools is right."""
    return any(tool in expected for tool in tools)


def as_text(expected: Expected) -> str:
    return " or ".join(expected)


def to_json(expected: Expected) -> str | list[str] | None:
    """One tool is a plain string, as it was before a label could list several."""
    return list(expected) if len(expected) > 1 else next(iter(expected), None)


def from_json(stored: str | list[str] | None) -> Expected:
    return (stored,) if isinstance(stored, str) else tuple(stored or ())


def to_cell(expected: Expected) -> str:
    """`a|b`, or a JSON list where a name's own bar would be taken for the separator."""
    if len(expected) > 1 and any(_OR in tool for tool in expected):
        return as_typed(list(expected))
    return _OR.join(expected)


def as_typed(value: object) -> str:
    """A JSON value as the text that a person would put in a cell."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False) if value else ""
    return "" if value is None else str(value).strip()


def names_in(typed: str, tools: Collection[str] = ()) -> list[str]:
    """The names in a cell, unchecked. A bar that is part of a tool's name separates nothing."""
    if typed.startswith("[") and typed not in tools:
        with suppress(ValueError, RecursionError):
            return [NO_TOOL if name is None else as_typed(name) for name in json.loads(typed)]
    known = {tool.casefold() for tool in tools if _OR in tool}
    parts, names = typed.split(_OR), []
    while parts:
        joined = [_OR.join(parts[:count]).strip() for count in range(1, len(parts) + 1)]
        name = next((name for name in reversed(joined) if name.casefold() in known), joined[0])
        names.append(name)
        del parts[: name.count(_OR) + 1]
    return list(filter(None, names))
