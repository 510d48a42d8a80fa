"""An MLflow trace, as `Trace.to_json()` and `mlflow traces get` write it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from runnerup.formats.fields import get
from runnerup.records.traces.containers import plain
from runnerup.records.traces.spans import Span, each_readable, parse_json
from runnerup.telemetry import names

_FROM_METADATA = {names.SESSION_ID: "mlflow.trace.session", names.USER_ID: "mlflow.trace.user"}


def spans_in(value: dict[str, Any]) -> Iterator[Span | None] | None:
    if "info" not in value or "data" not in value:
        return None
    metadata = get(value["info"], "trace_metadata", "request_metadata") or {}
    shared = {name: metadata[key] for name, key in _FROM_METADATA.items() if key in metadata}

    def read(stored: dict[str, Any]) -> Span:
        span = plain.read_span(stored)
        span.attributes = shared | {key: _value(text) for key, text in span.attributes.items()}
        return span

    return each_readable(read, value["data"]["spans"])


def _value(text: Any) -> Any:
    """MLflow stores every attribute as JSON, strings too."""
    with suppress(ValueError, TypeError):
        return parse_json(text)
    return text
