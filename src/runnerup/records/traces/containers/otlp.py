"""OTLP under other names: in snake case, as Tempo exports it, or one span as Phoenix pages it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from runnerup.formats.fields import get
from runnerup.records.traces import otlp_file
from runnerup.records.traces.spans import Span

_OLDER_NAMES = {
    "batches": "resourceSpans",
    "instrumentationLibrarySpans": "scopeSpans",
    "instrumentationLibrary": "scope",
}


def spans_in(value: dict[str, Any]) -> Iterator[Span | None] | None:
    if get(value, "start_time_unix_nano", "startTimeUnixNano") and not isinstance(
        value.get("attributes"), dict
    ):
        value = {"resourceSpans": [{"scopeSpans": [{"spans": [value]}]}]}
    if not isinstance(get(value, "resourceSpans", "resource_spans", "batches"), list):
        return None
    return otlp_file.spans_of(_renamed(value))


def _renamed(value: object) -> object:
    if isinstance(value, dict):
        return {_usual_name(name): _renamed(inner) for name, inner in value.items()}
    return [_renamed(item) for item in value] if isinstance(value, list) else value


@lru_cache(maxsize=64)
def _usual_name(name: str) -> str:
    name = re.sub(r"_(\w)", lambda match: match[1].upper(), name)
    return _OLDER_NAMES.get(name, name)
