"""OTLP JSON, from our own log or a Collector: its decisions as rows, or all of its spans."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator
from typing import Any, Generic, TypeVar

import msgspec

from runnerup.formats.fields import get
from runnerup.records.traces.json_file import read_documents
from runnerup.records.traces.losses import Losses
from runnerup.records.traces.reviews import ReviewRow, read_row
from runnerup.records.traces.rows import Row
from runnerup.records.traces.spans import (
    MALFORMED,
    Event,
    Span,
    each_span,
    is_error,
    read_id,
    read_times,
)
from runnerup.support.frontend import Advance
from runnerup.telemetry import names

_DECISION, _REVIEW = names.SPAN.encode(), names.REVIEW_SPAN.encode()
_OUR_SPANS = (names.SPAN, names.REVIEW_SPAN)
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


# A report reads a million lines, so what it does not need is decoded only for whole spans.
class _WholeSpan(_Span):
    dropped_attributes_count: Any = 0
    status: dict[str, Any] | None = None
    events: list[_Named] | None = None


_AnySpan = TypeVar("_AnySpan")
_Origin = TypeVar("_Origin")


class _Scope(_Message, Generic[_AnySpan, _Origin]):
    scope: _Origin | None = None
    spans: list[_AnySpan] | None = None


class _Resource(_Message, Generic[_AnySpan, _Origin]):
    resource: _Origin | None = None
    scope_spans: list[_Scope[_AnySpan, _Origin]] | None = None


class _Batch(_Message, Generic[_AnySpan, _Origin]):
    resource_spans: list[_Resource[_AnySpan, _Origin]] | None = None


_BRIEF = msgspec.json.Decoder(_Batch[_Span, _Message])
_WHOLE = msgspec.json.Decoder(_Batch[_WholeSpan, _Named])
_LENIENT = _Batch[Any, _Named]
_UNSOUND = (msgspec.DecodeError, *MALFORMED)
_Placed = tuple[Any, Any, Any]
"""A span, its scope and its resource."""


def read_log(
    path: str,
    *,
    content: bool,
    advance: Advance,
    losses: Losses,
    span_ids: Container[str] | None = None,
) -> Iterator[Row | ReviewRow | None]:
    """Each decision and review in the file, and `None` for each line or span that cannot be read.

    With `span_ids`, a line that holds none of them is not parsed.
    """
    for document in read_documents(path, advance, losses):
        if span_ids is not None and not _holds_any(document, span_ids):
            continue
        if _DECISION in document or _REVIEW in document:
            yield from _rows(_decode(document, _BRIEF), content)
        elif not document.endswith((b"}", b"]")):
            yield None


def spans_in(document: bytes) -> Iterator[Span | None]:
    """Each span of an export request, and `None` for each part that cannot be read."""
    return each_span(_whole_span, _decode(document, _WHOLE))


def spans_of(request: object) -> Iterator[Span | None]:
    """The same, from JSON that is parsed already."""
    return each_span(_whole_span, _convert(request))


def _holds_any(line: bytes, span_ids: Container[str]) -> bool:
    try:
        return any(read_id(found.decode()) in span_ids for found in _SPAN_ID.findall(line))
    except ValueError:  # One bad id must not hide the line's other spans.
        return True


def _decode(document: bytes, decoder: msgspec.json.Decoder[Any]) -> Iterator[_Placed | None]:
    try:
        return _placed(decoder.decode(document))
    except _UNSOUND:
        return _salvage(document)


def _placed(batch: _Batch[Any, Any]) -> Iterator[_Placed]:
    for resource in batch.resource_spans or ():
        for scope in resource.scope_spans or ():
            for span in scope.spans or ():
                yield span, scope.scope, resource.resource


def _salvage(document: bytes) -> Iterator[_Placed | None]:
    """Several batches in one text, or half of one that a killed writer left before the next."""
    for piece in _BATCH_START.split(document):
        if piece.strip(b"\xef\xbb\xbf[ \t\r\n"):
            try:
                yield from _convert(_decode_at(piece.decode())[0])
            except MALFORMED:
                yield None


def _convert(request: object) -> Iterator[_Placed | None]:
    """Span by span, so that a bad one costs no other."""
    try:
        batch = msgspec.convert(request, _LENIENT)
    except _UNSOUND:
        yield None
        return
    for span, scope, resource in _placed(batch):
        try:
            yield msgspec.convert(span, _WholeSpan), scope, resource
        except _UNSOUND:
            yield None


def _rows(spans: Iterator[_Placed | None], content: bool) -> Iterator[Row | ReviewRow | None]:
    for placed in spans:
        try:
            if placed is None:
                yield None
            elif placed[0].name in _OUR_SPANS and (row := _row(placed[0], content)):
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


def _whole_span(placed: _Placed) -> Span:
    span, scope, resource = placed
    return Span(
        name=span.name or "",
        trace_id=read_id(span.trace_id),
        span_id=read_id(span.span_id),
        parent_id=read_id(span.parent_span_id),
        **read_times(span.start_time_unix_nano, span.end_time_unix_nano),
        attributes=_attributes(span),
        events=[Event(event.name or "", _attributes(event)) for event in span.events or ()],
        dropped=int(span.dropped_attributes_count or 0),
        failed=is_error((span.status or {}).get("code")),
        scope=get(scope, "name") or "",
        resource=_attributes(resource) if resource else {},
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
