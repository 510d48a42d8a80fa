"""A span as one JSON object, as Phoenix's API and the Python SDK's `to_json()` write it."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import get, items
from runnerup.records.traces.spans import Event, Span, is_error, read_id, read_times
from runnerup.telemetry import names


def spans_in(value: dict[str, Any]) -> list[Span] | None:
    has_id = "span_id" in value or get(value.get("context"), "span_id")
    return [read_span(value)] if has_id and "attributes" in value else None


def read_span(span: dict[str, Any]) -> Span:
    ids = span.get("context") or span
    attributes = dict(span.get("attributes") or {})
    if kind := span.get("span_kind"):  # Phoenix takes it out of the attributes.
        attributes[names.SPAN_KIND] = kind
    return Span(
        name=str(span.get("name") or ""),
        trace_id=read_id(ids.get("trace_id")),
        span_id=read_id(ids["span_id"]),
        parent_id=read_id(get(span, "parent_id", "parent_span_id")),
        **read_times(
            get(span, "start_time", "start_time_unix_nano"),
            get(span, "end_time", "end_time_unix_nano"),
        ),
        attributes=attributes,
        events=[
            Event(str(get(event, "name", "event_name")), dict(event.get("attributes") or {}))
            for event in items(get(span, "events", "span_events"))
        ],
        failed=is_error(span.get("status_code") or get(span.get("status"), "code", "status_code")),
        scope=str(get(span.get("scope"), "name") or ""),
        resource=dict(get(span.get("resource"), "attributes") or {}),
    )
