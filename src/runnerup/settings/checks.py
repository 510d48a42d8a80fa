"""The kinds of value that a setting can have, each with its check."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from runnerup.settings.model_kinds import KINDS, ModelSpec

_BOOLEANS = dict.fromkeys(("true", "1", "yes", "on"), "true") | dict.fromkeys(
    ("false", "0", "no", "off"), "false"
)
_MOST_SECONDS = 3600


class Check(NamedTuple):
    parse: Callable[[Any], Any]
    """Raises `ValueError`, `TypeError` or `OSError` for a bad value."""
    allowed: str
    """Completes "use ..." in the message about a bad value."""


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _either(*words: str) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}"


def one_of(*words: str) -> Check:
    def parse(value: object) -> str:
        word = str(value).lower()
        if "true" in words:
            word = _BOOLEANS.get(word, word)
        _require(word in words)
        return word

    return Check(parse, f"one of {', '.join(words)}" if len(words) > 3 else _either(*words))


def _number(kind: type, lowest: float, highest: float, allowed: str) -> Check:
    def parse(value: object) -> object:
        number = kind(str(value))
        _require(lowest <= number <= highest)
        return number

    return Check(parse, allowed)


def count_from(lowest: int) -> Check:
    return _number(int, lowest, math.inf, f"a whole number from {lowest}")


def _flag(value: object) -> bool:
    return bool(one_of("true", "false").parse(value) == "true")


def _model(value: object) -> ModelSpec:
    kind, _, name = (part.strip() for part in _text(value).partition(":"))
    kind = kind.lower()
    _require(kind in KINDS and re.fullmatch(KINDS[kind].name_pattern, name))
    return ModelSpec(kind, _path(name) if name and KINDS[kind].name_is_path else name)


def _reviewer(value: object) -> ModelSpec:
    model = _model(value)
    _require(model.is_chat or model.kind == "python")
    return model


def _url(value: object) -> str:
    url = _text(value).rstrip("/")
    parts = urlsplit(url)
    _require(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    return url


def _key(value: object) -> str:
    key = _text(value)
    _require(key.isascii() and key.isprintable())
    return key


def _globs(value: Any) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    return tuple(glob for part in parts if (glob := _text(part).strip()))


def _path(value: Any) -> str:
    # Made absolute now, because the host may change its directory later.
    return os.path.abspath(os.path.expanduser(_text(os.fspath(value))))  # noqa: PTH100, PTH111


FLAG = Check(_flag, "true or false")
SHARE = _number(float, 0, 1, "a number from 0 to 1")
SECONDS = _number(float, math.ulp(0), _MOST_SECONDS, f"seconds above 0, at most {_MOST_SECONDS}")
MODEL = Check(_model, _either(*(kind.spelling for kind in KINDS.values())))
REVIEWER = Check(_reviewer, "chat:NAME, anthropic:NAME, litellm:NAME or python:module:function")
ADDRESS = Check(_url, "an http or https address, such as http://localhost:11434/v1")
KEY = Check(_key, "printable ASCII text")
GLOBS = Check(_globs, "comma-separated globs of tool names")
FILE = Check(_path, "a file's path")
FOLDER = Check(_path, "a folder's path")
