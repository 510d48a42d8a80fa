"""The JSON documents in a file, one at a time: its lines, an array's items, or indented objects."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from typing import IO, AnyStr

from runnerup.records.files.disk import open_bytes
from runnerup.support.frontend import Advance

MAX_LINE_MIB = 32
"""Parsing a line takes several times its size in memory."""
_ARRAY_OR_INDENTED = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*[\]{]|\{[ \t]*[\r\n])")
_BETWEEN_DOCUMENTS = re.compile(r"[\s,\[\]\ufeff\x1a]*")
_CHUNK = 1 << 20
_decode_at = json.JSONDecoder().raw_decode


def read_documents(
    path: str, advance: Advance, on_long_line: Callable[[], object]
) -> Iterator[bytes | None]:
    """Each document, unchecked, and `None` where a damaged gzip file ends early."""
    with open_bytes(path, advance) as stream:
        try:
            start = stream.peek(256)[:256]
            encoding = json.detect_encoding(start)
            if not encoding.startswith("utf-8"):
                text = io.TextIOWrapper(stream, encoding, errors="replace")
                if _ARRAY_OR_INDENTED.match(start.decode(encoding, errors="ignore").encode()):
                    yield from _objects(text, on_long_line)
                else:
                    yield from (line.encode() for line in _lines(text, "\n", on_long_line))
            elif _ARRAY_OR_INDENTED.match(start):
                text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
                yield from _objects(text, on_long_line)
            else:
                yield from _lines(stream, b"\n", on_long_line)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            yield None


def _lines(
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
            line = stream.readline(_CHUNK)


def _objects(stream: IO[str], on_long_line: Callable[[], object]) -> Iterator[bytes]:
    """Holds one object at a time, even where the whole array is one line."""
    limit = MAX_LINE_MIB << 20
    text, start = "", 0
    while True:
        start = _BETWEEN_DOCUMENTS.match(text, start).end()  # type: ignore[union-attr]
        try:
            end = _decode_at(text, start)[1]
        except (ValueError, RecursionError):
            text, start = text[start:], 0
            if len(text) >= limit and "\n" not in text[-limit:]:
                on_long_line()
                while text and not text.endswith("\n"):
                    text = stream.readline(_CHUNK)
                text = ""
            elif more := stream.read(min(max(len(text), _CHUNK), limit)):
                text += more
            else:
                break
        else:
            if end - start > limit and text.find("\n", start, end) < 0:
                on_long_line()
            else:
                yield text[start:end].encode(errors="surrogateescape")
            start = end
    if text:  # Cut off or damaged from here on.
        yield text.encode(errors="surrogateescape")
