"""Decision spans out of OTLP JSON lines: our own log, or a Collector's file."""

from __future__ import annotations

import base64
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Container, Iterable, Iterator
from typing import IO, Any, AnyStr

import msgspec

from runnerup.analysis.common.files import Advance, open_bytes
from runnerup.analysis.common.text import guess_encoding
from runnerup.analysis.traces.rows import Row
from runnerup.telemetry import names

MAX_LINE_MIB = 32
"""Parsing a line takes several times its size in memory."""
_MARK = names.SPAN.encode()
_BATCH_START = re.compile(r'(?=\{\s*"resourceSpans")')
_SPAN_ID = re.compile(rb'"spanId"\s*:\s*"([\w+/=]*)"')
_BASE64_ID_LENGTHS = (12, 24)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_decode_at = json.JSONDecoder().raw_decode


class _Message(msgspec.Struct, rename="camel", gc=False):
    """OTLP, as far as it is needed. Decoding into these is several times quicker than `json`."""


class _Value(_Message):
    string_value: Any = None
    double_value: Any = None
    int_value: Any = 0
    array_value: _Array | None = None


class _Array(_Message):
    values: tuple[_Value, ...] = ()


class _Pair(_Message):
    key: str = ""
    value: _Value | None = None


class _Span(_Message):
    name: str = ""
    trace_id: str = ""
    span_id: str = ""
    start_time_unix_nano: Any = 0
    end_time_unix_nano: Any = 0
    attributes: list[_Pair] | None = None


class _Scope(_Message):
    spans: list[_Span] | None = None


class _Resource(_Message):
    scope_spans: list[_Scope] | None = None


class _Batch(_Message):
    resource_spans: list[_Resource] | None = None


_decode_batch = msgspec.json.Decoder(_Batch).decode


def read_log(
    path: str,
    *,
    content: bool,
    advance: Advance,
    on_long_line: Callable[[], object],
    span_ids: Container[str] | None = None,
) -> Iterator[Row | None]:
    """Each decision in the file, and `None` for each line or span that cannot be read.

    With `span_ids`, a line that holds none of them is not parsed.
    """
    with open_bytes(path, advance) as stream:
        try:
            lines = _lines(stream, on_long_line)
            if span_ids is not None:
                lines = (line for line in lines if _holds_any(line, span_ids))
            for batch in _batches(lines):
                yield from _rows(batch, content) if batch else [None]
        except (EOFError, zlib.error, gzip.BadGzipFile):
            yield None


def _lines(stream: io.BufferedReader, on_long_line: Callable[[], object]) -> Iterable[bytes]:
    start = stream.peek(64)[:64]
    if not (encoding := json.detect_encoding(start)).startswith("utf-8"):
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        return (line.encode() for line in _within_limit(text, "\n", on_long_line))
    lines = _within_limit(stream, b"\n", on_long_line)
    if re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*\{|\{[ \t]*[\r\n])", start):  # An array, or indented.
        whole = io.BytesIO()
        whole.writelines(lines)
        return [whole.getvalue()]
    return lines


def _within_limit(
    stream: IO[AnyStr], newline: AnyStr, on_long_line: Callable[[], object]
) -> Iterator[AnyStr]:
    """Each line, but for those over the limit, which are never held whole."""
    limit = MAX_LINE_MIB << 20
    while line := stream.readline(limit + 1):
        if len(line) <= limit or line.endswith(newline):
            yield line
            continue
        on_long_line()
        while line and not line.endswith(newline):
            line = stream.readline(1 << 20)


def _holds_any(line: bytes, span_ids: Container[str]) -> bool:
    try:
        return any(_hexadecimal(found.decode()) in span_ids for found in _SPAN_ID.findall(line))
    except ValueError:  # One bad id must not hide the line's other spans.
        return True


def _batches(lines: Iterable[bytes]) -> Iterator[_Batch | None]:
    for line in lines:
        if _MARK in line:
            try:
                yield _decode_batch(line)
            except (msgspec.DecodeError, *_MALFORMED):
                yield from _salvage(line.decode(guess_encoding(line) or "utf-8", errors="replace"))
        elif not line.rstrip().endswith((b"}", b"]")) and line.strip(b"\xef\xbb\xbf\x1a \t\r\n"):
            yield None


def _salvage(text: str) -> Iterator[_Batch | None]:
    """Several batches in one text, or half of one that a killed writer left before the next."""
    for piece in _BATCH_START.split(text):
        if piece.strip("\ufeff[ \t\r\n"):
            try:
                yield msgspec.convert(_decode_at(piece)[0], _Batch)
            except (msgspec.DecodeError, *_MALFORMED):
                yield None


def _rows(batch: _Batch, content: bool) -> Iterator[Row | None]:
    for resource in batch.resource_spans or ():
        for scope in resource.scope_spans or ():
            for span in scope.spans or ():
                if span.name != names.SPAN:
                    continue
                try:
                    attributes = _attributes(span)
                    # Another library's span may have the same name.
                    if names.OUTCOME in attributes or names.CHOICE in attributes:
                        yield _row(span, attributes, content)
                except _MALFORMED:
                    yield None


def _row(span: _Span, attributes: dict[str, Any], content: bool) -> Row:
    start = int(span.start_time_unix_nano)
    if not span.span_id or not 0 <= start < 2**64:
        raise ValueError
    return Row.from_attributes(
        attributes,
        span_id=_hexadecimal(span.span_id),
        trace_id=_hexadecimal(span.trace_id),
        started=start / 1e9,
        seconds=max(int(span.end_time_unix_nano) - start, 0) / 1e9,
        content=content,
    )


def _attributes(span: _Span) -> dict[str, Any]:
    """Numbers stay as they were spelled, and the row converts them. An empty value reads as 0."""
    return {
        pair.key: (
            [item.string_value or item.double_value or item.int_value for item in array.values]
            if (array := value.array_value)
            else value.string_value or value.double_value or value.int_value
        )
        for pair in span.attributes or ()
        if (value := pair.value)
    }


def _hexadecimal(identifier: str) -> str:
    # Protobuf's own JSON mapping writes ids in base64.
    if len(identifier) in _BASE64_ID_LENGTHS and identifier.endswith("="):
        return base64.b64decode(identifier).hex()
    return identifier.lower()
