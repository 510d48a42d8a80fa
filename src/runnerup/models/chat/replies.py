"""Reading what a chat model wrote, where it was asked for JSON and may have been sloppy."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator
from typing import Any

STRING = r'"(?:[^"\\\n]|\\.)*+"'
_FIELD = re.compile(rf"""(?P<key>{STRING}|'[^'\n]*+'|\b[\w.-]++)\s*+:\s*+""")
_decode_at = json.JSONDecoder(strict=False).raw_decode


def without_thinking(text: str) -> str:
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()


def value_at(text: str, position: int) -> tuple[Any, int] | None:
    """The JSON value that starts here, and where it ends."""
    try:
        return _decode_at(text, position)
    except (ValueError, RecursionError):
        return None


def objects_in(text: str, *keys: str) -> Iterator[dict[str, Any]]:
    """Each whole JSON object with these keys, however it is wrapped, and none nested in one."""
    position = 0
    while (start := text.find("{", position)) >= 0:
        found, position = value_at(text, start) or ({}, 0)
        if all(key in found for key in keys):
            yield found
        else:
            position = start + 1


def fields_in(text: str, wanted: Container[str] | None = None) -> Iterator[tuple[str, Any]]:
    """Each `key: value` whose value is whole, in order and at any depth.

    What lies between them is not read, so prose, fences, lost commas and a cut-off end cost
    nothing. Without `wanted`, every field that holds no object or list is given.
    """
    position = 0
    while field := _FIELD.search(text, position):
        key, position = field["key"], field.end()
        key = (value_at(key, 0) or (key,))[0] if key[0] == '"' else key.strip("'")
        if found := value_at(text, position):
            is_nested = isinstance(found[0], dict | list)
            if not is_nested if wanted is None else key in wanted:
                yield key, found[0]
                position = found[1]
            elif not is_nested:
                position = found[1]
