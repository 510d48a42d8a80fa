"""A trace as Jaeger's interface downloads it, and its `/api/traces` returns it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.records.traces.spans import Event, Span, each_readable, is_error, read_id, read_times

_NANOSECONDS = 1000  # Jaeger counts microseconds.


def spans_in(value: dict[str, Any]) -> Iterator[Span | None] | None:
    if "operationName" in value and "spanID" in value:
        return each_readable(lambda span: _span(span, {}), [value])
    if "traceID" in value and "spans" in value:
        return each_readable(lambda span: _span(span, value.get("processes")), value["spans"])
    return None


def _span(span: dict[str, Any], processes: object) -> Span:
    tags = _fields(span.get("tags"))
    process = span.get("process") or get(processes, span.get("processID", ""))
    service = {"service.name": name} if (name := get(process, "serviceName")) else {}
    parents = [r["spanID"] for r in items(span.get("references")) if r["refType"] == "CHILD_OF"]
    start = int(span["startTime"]) * _NANOSECONDS
    dropped = tags.get("otel.dropped_attributes_count")
    return Span(
        name=str(span["operationName"]),
        trace_id=_id(span["traceID"], 32),
        span_id=_id(span["spanID"], 16),
        parent_id=_id(next(iter(parents), span.get("parentSpanID")), 16),
        **read_times(start, start + int(span.get("duration") or 0) * _NANOSECONDS),
        attributes=tags,
        events=[_event(_fields(log["fields"])) for log in items(span.get("logs"))],
        dropped=dropped and int(dropped),
        failed=tags.get("error") in (True, "true") or is_error(tags.get("otel.status_code")),
        scope=str(get(tags, "otel.scope.name", "otel.library.name") or ""),
        resource=service | _fields(get(process, "tags")),
    )


def _id(identifier: str | None, digits: int) -> str:
    """Jaeger leaves leading zeros out."""
    return read_id(identifier).zfill(digits) if identifier else ""


def _event(fields: dict[str, Any]) -> Event:
    return Event(str(fields.pop("event", "")), fields)


def _fields(listed: object) -> dict[str, Any]:
    return {field["key"]: field.get("value") for field in items(listed)}
