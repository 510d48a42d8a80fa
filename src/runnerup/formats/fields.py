"""Reading values that arrive as dicts from one caller and as SDK objects from another."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

_SEQUENCES = (list, tuple)
_GAP = " […] "
_encode = json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True).encode


def get(value: object, *names: str) -> Any:
    """The first of these keys or attributes that is set, else `None`."""
    # A check against `Mapping` is slow, so the commonest values go around it.
    if value is None:
        return None
    if type(value) is dict or isinstance(value, Mapping):
        for name in names:
            if (found := value.get(name)) is not None:
                return found
    else:
        for name in names:
            if (found := getattr(value, name, None)) is not None:
                return found
    return None


def items(value: object) -> list[Any] | tuple[Any, ...]:
    """A list's items. Anything else has none: reading an iterator would use up the host's."""
    return value if isinstance(value, _SEQUENCES) else ()


def is_a(value: object, class_name: str) -> bool:
    """`isinstance` by name, for a class whose package need not be installed."""
    return any(ancestor.__name__ == class_name for ancestor in type(value).__mro__)


def encodable(text: str) -> str:
    """With "?" for each lone surrogate."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def to_json(value: object) -> str:
    """JSON that any exporter can encode: a lone surrogate would fail a whole batch."""
    return encodable(_encode(value))


def arguments_of(value: object) -> str:
    """A tool call's arguments as JSON text."""
    return value if isinstance(value, str) else _encode(value or {})


def parsed(text: str) -> Any:
    """The object or list that this text spells in JSON, else the text."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict | list) else text


def clip_middle(text: str, characters: int) -> str:
    """At most this many characters. The middle goes, since a request stands first or last."""
    if len(text) <= characters:
        return text
    half = (characters - len(_GAP)) // 2
    return f"{text[:half]}{_GAP}{text[-half:]}" if half > 0 else ""


def printable(text: str) -> str:
    """One line with no escape codes, fit for a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
