"""OTLP's JSON: also in snake case, under Tempo's older names, or one span as Phoenix pages it."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from runnerup.formats.fields import get
from runnerup.records.traces.spans import (
    MALFORMED,
    Event,
    Span,
    each_readable,
    is_error,
    parse_json,
    read_id,
    read_times,
)

_REQUEST_START = re.compile(rb'(?=\{\s*"resourceSpans")')
_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = (
    *("scopeSpans", "scope_spans"),
    *("instrumentationLibrarySpans", "instrumentation_library_spans"),
)
_SCOPE = ("scope", "instrumentationLibrary", "instrumentation_library")
_START = ("startTimeUnixNano", "start_time_unix_nano")
_AS_WRITTEN = {
    *("stringValue", "doubleValue", "boolValue"),
    *("string_value", "double_value", "bool_value"),
}


def spans_in(value: dict[str, Any]) -> Iterator[Span | None] | None:
    if get(value, *_START) and not isinstance(value.get("attributes"), dict):
        return each_readable(lambda span: _span(span, {}, {}), [value])
    return spans_of_request(value) if isinstance(get(value, *_RESOURCES), list) else None


def spans_of_request(request: Any, named: Container[str] | None = None) -> Iterator[Span | None]:
    """Each span, or those with these names, and `None` for each part that cannot be read."""
    try:
        for group in get(request, *_RESOURCES) or ():
            resource = _attributes(get(group.get("resource"), "attributes"))
            for scoped in get(group, *_SCOPES) or ():
                for span in scoped.get("spans") or ():
                    try:
                        if named is None or span.get("name") in named:
                            yield _span(span, get(scoped, *_SCOPE), resource)
                    except MALFORMED:
                        yield None
    except MALFORMED:
        yield None


def spans_in_line(line: bytes, named: Container[str] | None = None) -> Iterator[Span | None]:
    """The same from text, which may hold half a request that a killed writer left, and the next."""
    try:
        requests = [parse_json(line)]
    except MALFORMED:
        requests = []
    if not (requests and isinstance(requests[0], dict)):
        pieces = (p for p in _REQUEST_START.split(line) if p.strip(b"\xef\xbb\xbf[ \t\r\n"))
        requests = list(each_readable(_first_value, pieces))
    for request in requests:
        yield from spans_of_request(request, named) if isinstance(request, dict) else [None]


def _first_value(text: bytes) -> Any:
    return json.JSONDecoder().raw_decode(text.decode())[0]


def _span(span: dict[str, Any], scope: object, resource: dict[str, Any]) -> Span:
    return Span(
        name=str(span.get("name") or ""),
        trace_id=read_id(get(span, "traceId", "trace_id")),
        span_id=read_id(get(span, "spanId", "span_id")),
        parent_id=read_id(get(span, "parentSpanId", "parent_span_id")),
        **read_times(get(span, *_START) or 0, get(span, "endTimeUnixNano", "end_time_unix_nano")),
        attributes=_attributes(span.get("attributes")),
        events=[
            Event(str(event.get("name") or ""), _attributes(event.get("attributes")))
            for event in span.get("events") or ()
        ],
        dropped=int(get(span, "droppedAttributesCount", "dropped_attributes_count") or 0),
        failed=is_error(get(span.get("status"), "code")),
        scope=str(get(scope, "name") or ""),
        resource=resource,
    )


def _attributes(pairs: Iterable[dict[str, Any]] | None) -> dict[str, Any]:
    return {str(pair.get("key", "")): _plain(pair.get("value") or {}) for pair in pairs or ()}


def _plain(value: dict[str, Any]) -> Any:
    for kind in value:
        if (held := value[kind]) is None:
            continue
        if kind in _AS_WRITTEN:
            return held
        if kind in ("intValue", "int_value"):
            return int(held)
        if kind in ("arrayValue", "array_value"):
            return list(map(_plain, held.get("values") or ()))
        if kind in ("kvlistValue", "kvlist_value"):
            return _attributes(held.get("values"))
    return None
