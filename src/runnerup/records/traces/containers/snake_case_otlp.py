"""OTLP as protobuf's JSON writes it when it keeps the field names, such as `resource_spans`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from runnerup.records.traces import otlp_file
from runnerup.records.traces.spans import Span


def spans_in(value: dict[str, Any]) -> Iterator[Span | None] | None:
    if "resource_spans" not in value:
        return None
    return otlp_file.spans_in(json.dumps(_renamed(value)).encode())


def _renamed(value: object) -> object:
    if isinstance(value, dict):
        return {_camel_case(name): _renamed(inner) for name, inner in value.items()}
    return [_renamed(item) for item in value] if isinstance(value, list) else value


@lru_cache(maxsize=64)
def _camel_case(name: str) -> str:
    return re.sub(r"_(\w)", lambda match: match[1].upper(), name)
