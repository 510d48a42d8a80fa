"""Decision spans out of OTLP JSON lines: our own log, or a Collector's file."""

from __future__ import annotations

import base64
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from runnerup.analysis.files import Advance, decode, open_bytes, wide_encoding
from runnerup.analysis.rows import Row
from runnerup.telemetry import names

_MARK = names.SPAN.encode()
_BATCH_START = re.compile(r'(?=\{\s*"resource(?:Spans|_spans)")')
_BASE64_ID_LENGTHS = (12, 24)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_decode_at = json.JSONDecoder().raw_decode


def read_log(path: str, *, content: bool, advance: Advance) -> Iterator[Row | None]:
    """Each decision in the file, and `None` for each line or span that cannot be read."""
    with open_bytes(path, advance) as stream:
        try:
            for batch in _batches(_lines(stream)):
                yield from _rows(batch, content)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            yield None


def _lines(stream: io.BufferedReader) -> Iterable[bytes]:
    start = stream.peek(64)[:64]
    if encoding := wide_encoding(start):
        return (line.encode() for line in io.TextIOWrapper(stream, encoding, errors="replace"))
    if re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*\{|\{[ \t]*[\r\n])", start):  # An array, or indented.
        return [stream.read()]
    return stream


def _batches(lines: Iterable[bytes]) -> Iterator[Any]:
    for line in lines:
        if _MARK in line:
            try:
                batch = json.loads(line)
            except (ValueError, RecursionError):
                yield from _salvage(decode(line))
            else:
                yield from batch if isinstance(batch, list) else [batch]
        elif not line.rstrip().endswith((b"}", b"]")) and line.strip(b"\xef\xbb\xbf\x1a \t\r\n"):
            yield None


def _salvage(text: str) -> Iterator[Any]:
    """A writer that was killed leaves half a line, and the next one appends to it."""
    for piece in _BATCH_START.split(text):
        if piece.strip():
            try:
                yield _decode_at(piece)[0]
            except (ValueError, RecursionError):
                yield None


def _rows(batch: Any, content: bool) -> Iterator[Row | None]:
    try:
        spans = [
            span
            for resource in batch.get("resourceSpans") or batch.get("resource_spans") or ()
            for scope in resource.get("scopeSpans") or resource.get("scope_spans") or ()
            for span in scope.get("spans") or ()
            if span.get("name") == names.SPAN
        ]
    except _MALFORMED:
        yield None
        return
    for span in spans:
        try:
            attributes = {pair["key"]: _plain(pair.get("value")) for pair in span["attributes"]}
            if names.OUTCOME not in attributes and names.CHOICE not in attributes:
                continue  # Another library's span of the same name.
            start = int(span.get("startTimeUnixNano") or span.get("start_time_unix_nano") or 0)
            end = int(span.get("endTimeUnixNano") or span.get("end_time_unix_nano") or start)
            yield Row.from_attributes(
                attributes,
                span_id=_hexadecimal(span.get("spanId") or span["span_id"]),
                trace_id=_hexadecimal(span.get("traceId") or span.get("trace_id") or ""),
                started=start / 1e9,
                seconds=(end - start) / 1e9,
                content=content,
            )
        except _MALFORMED:
            yield None


def _plain(value: Any) -> Any:
    """An OTLP value's content. Numbers stay as they were spelled, and the row converts them."""
    for held in (value or {}).values():
        if type(held) is dict:
            return [inner for item in held.get("values", ()) for inner in item.values()]
        return held
    return None


def _hexadecimal(identifier: str) -> str:
    # Protobuf's own JSON mapping writes ids in base64.
    if len(identifier) in _BASE64_ID_LENGTHS and identifier.endswith("="):
        return base64.b64decode(identifier).hex()
    return identifier.lower()
