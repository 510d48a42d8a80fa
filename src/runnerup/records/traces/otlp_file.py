"""OTLP JSON, from our own log or a Collector: its decisions as rows, or all of its spans."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Container, Iterator
from typing import Any, Generic, TypeVar

import msgspec

from runnerup.records.files.text import guess_encoding
from runnerup.records.traces.json_file import read_documents
from runnerup.records.traces.reviews import ReviewRow, read_row
from runnerup.records.traces.rows import Row
from runnerup.records.traces.spans import (
    CONTENT_EVENT,
    MALFORMED,
    Span,
    is_error,
    read_id,
    read_times,
)
from runnerup.support.frontend import Advance
from runnerup.telemetry import names

_DECISION, _REVIEW = names.SPAN.encode(), names.REVIEW_SPAN.encode()
_BATCH_START = re.compile(rb'(?=\{\s*"resourceSpans")')
_SPAN_ID = re.compile(rb'"spanId"\s*:\s*"([\w+/=]*)"')
_decode_at = json.JSONDecoder().raw_decode


class _Message(msgspec.Struct, rename="camel", gc=False):
    """OTLP, as far as it is needed. Decoding into these is several times quicker than `json`."""


class _Value(_Message):
    string_value: Any = None
    double_value: Any = None
    int_value: Any = None
    array_value: _Array | None = None
    bool_value: Any = None
    kvlist_value: _Pairs | None = None


class _Array(_Message):
    values: tuple[_Value, ...] = ()


class _Pair(_Message):
    key: str = ""
    value: _Value | None = None


class _Pairs(_Message):
    values: tuple[_Pair, ...] = ()


class _Named(_Message):
    """An event, a scope or a resource."""

    name: str | None = None
    attributes: list[_Pair] | None = None


class _Span(_Named):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str | None = None
    start_time_unix_nano: Any = 0
    end_time_unix_nano: Any = 0


class _Scope(_Message):
    spans: list[_Span] | None = None


class _Resource(_Message):
    scope_spans: list[_Scope] | None = None


# A report reads a million lines, so what it does not need is decoded only for `spans_in`.
class _WholeSpan(_Span):
    dropped_attributes_count: Any = 0
    status: dict[str, Any] | None = None
    events: list[_Named] | None = None


class _WholeScope(_Message):
    scope: _Named | None = None
    spans: list[_WholeSpan] | None = None


class _WholeResource(_Message):
    resource: _Named | None = None
    scope_spans: list[_WholeScope] | None = None


_AnyResource = TypeVar("_AnyResource", _Resource, _WholeResource)


class _Batch(_Message, Generic[_AnyResource]):
    resource_spans: list[_AnyResource] | None = None


_BRIEF = msgspec.json.Decoder(_Batch[_Resource])
_WHOLE = msgspec.json.Decoder(_Batch[_WholeResource])


def read_log(
    path: str,
    *,
    content: bool,
    advance: Advance,
    on_long_line: Callable[[], object],
    span_ids: Container[str] | None = None,
) -> Iterator[Row | ReviewRow | None]:
    """Each decision and review in the file, and `None` for each line or span that cannot be read.

    With `span_ids`, a line that holds none of them is not parsed.
    """
    for document in read_documents(path, advance, on_long_line):
        if document and span_ids is not None and not _holds_any(document, span_ids):
            continue
        if document and (_DECISION in document or _REVIEW in document):
            for batch in _batches(document, _BRIEF):
                yield from _rows(batch, content) if batch else [None]
        elif document is None or _is_cut_off(document):
            yield None


def spans_in(document: bytes) -> Iterator[Span | None]:
    """Each span of an export request, and `None` for each part that cannot be read."""
    for batch in _batches(document, _WHOLE):
        yield from _spans(batch) if batch else [None]


def _holds_any(line: bytes, span_ids: Container[str]) -> bool:
    try:
        return any(read_id(found.decode()) in span_ids for found in _SPAN_ID.findall(line))
    except ValueError:  # One bad id must not hide the line's other spans.
        return True


def _is_cut_off(line: bytes) -> bool:
    is_blank = not line.strip(b"\xef\xbb\xbf\x1a \t\r\n")
    return not (is_blank or line.rstrip().endswith((b"}", b"]")))


def _batches(
    document: bytes, decoder: msgspec.json.Decoder[_Batch[_AnyResource]]
) -> list[_Batch[_AnyResource] | None]:
    try:
        return [decoder.decode(document)]
    except (msgspec.DecodeError, *MALFORMED):
        return list(_salvage(document, decoder.type))


def _salvage(document: bytes, batch_type: Any) -> Iterator[Any]:
    """Several batches in one text, or half of one that a killed writer left before the next."""
    for piece in _BATCH_START.split(document):
        if piece.strip(b"\xef\xbb\xbf[ \t\r\n"):
            # Each alone, since one that was cut inside a character seems to be no Unicode.
            text = piece.decode(guess_encoding(piece) or "utf-8", errors="replace")
            try:
                yield msgspec.convert(_decode_at(text)[0], batch_type)
            except (msgspec.DecodeError, *MALFORMED):
                yield None


def _rows(batch: _Batch[_Resource], content: bool) -> Iterator[Row | ReviewRow | None]:
    for resource in batch.resource_spans or ():
        for scope in resource.scope_spans or ():
            for span in scope.spans or ():
                try:
                    if span.name in (names.SPAN, names.REVIEW_SPAN) and (
                        row := _row(span, content)
                    ):
                        yield row
                except MALFORMED:
                    yield None


def _row(span: _Span, content: bool) -> Row | ReviewRow | None:
    start = int(span.start_time_unix_nano)
    if not span.span_id or not 0 <= start < 2**64:
        raise ValueError
    return read_row(
        span.name,
        _flat_attributes(span),
        span_id=read_id(span.span_id),
        trace_id=read_id(span.trace_id),
        parent_id=read_id(span.parent_span_id),
        started=start / 1e9,
        seconds=max(int(span.end_time_unix_nano) - start, 0) / 1e9,
        content=content,
    )


def _flat_attributes(span: _Span) -> dict[str, Any]:
    """Numbers stay as they were spelled, and the row converts them. An empty value reads as 0."""
    return {
        pair.key: (
            [
                item.double_value or item.int_value or 0
                if item.string_value is None
                else item.string_value
                for item in array.values
            ]
            if (array := value.array_value)
            else value.string_value
            or value.double_value
            or value.int_value
            or value.bool_value
            or 0
        )
        for pair in span.attributes or ()
        if (value := pair.value)
    }


def _spans(batch: _Batch[_WholeResource]) -> Iterator[Span | None]:
    for resource in batch.resource_spans or ():
        for scope in resource.scope_spans or ():
            for span in scope.spans or ():
                try:
                    yield _whole_span(span, scope.scope or _Named(), resource.resource or _Named())
                except MALFORMED:
                    yield None


def _whole_span(span: _WholeSpan, scope: _Named, resource: _Named) -> Span:
    attributes = _attributes(span)
    for event in span.events or ():
        if event.name == CONTENT_EVENT:
            attributes = _attributes(event) | attributes
    return Span(
        name=span.name or "",
        trace_id=read_id(span.trace_id),
        span_id=read_id(span.span_id),
        parent_id=read_id(span.parent_span_id),
        **read_times(span.start_time_unix_nano, span.end_time_unix_nano),
        attributes=attributes,
        dropped=int(span.dropped_attributes_count or 0),
        failed=is_error((span.status or {}).get("code")),
        scope=scope.name or "",
        resource=_attributes(resource),
    )


def _attributes(holder: _Named) -> dict[str, Any]:
    return {pair.key: _plain(pair.value) for pair in holder.attributes or ()}


def _plain(value: _Value | None) -> Any:
    if value is None:
        return None
    for scalar in (value.string_value, value.double_value, value.bool_value):
        if scalar is not None:
            return scalar
    if value.array_value:
        return [_plain(item) for item in value.array_value.values]
    if value.kvlist_value:
        return {pair.key: _plain(pair.value) for pair in value.kvlist_value.values}
    return None if value.int_value is None else int(value.int_value)
