"""The JSON documents in a file, one at a time: its lines, an array's items, or indented objects."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator

import msgspec

from runnerup.records.files.compressed import DAMAGED, open_bytes
from runnerup.records.traces.losses import MAX_LINE_MIB, Losses
from runnerup.selection import UsageError
from runnerup.support.frontend import Advance

_ARRAY = re.compile(r"\s*\[\s*[\]{]")
_INDENTED = re.compile(r"\s*\{([ \t]*[\r\n]|.*\n[ \t]+\S)")
_START_BYTES = 1024
_CHUNK = 1 << 20
_END_OF_FILE = "\x1a"  # Windows' `copy` adds it.
_encode = msgspec.json.Encoder(decimal_format="number").encode


def read_documents(path: str, advance: Advance, losses: Losses) -> Iterator[bytes]:
    """Each document in UTF-8. A line is unchecked; damage in an array is an error."""
    with open_bytes(path, advance) as stream:
        text = None
        try:
            start = stream.peek(_START_BYTES)[:_START_BYTES]
            encoding = json.detect_encoding(start)
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            text = _Text(io.TextIOWrapper(stream, encoding, errors), path, losses)
            opening = start.decode(encoding, errors="ignore")
            if _ARRAY.match(opening):
                yield from text.values("item")
            elif _INDENTED.match(opening):
                yield from text.values("")
            else:
                yield from text.lines()
        except DAMAGED:
            if text and text.is_one_value:
                raise text.damaged("the compressed data is cut off or damaged") from None
            losses.unreadable[path] += 1


class _Text:
    def __init__(self, stream: io.TextIOWrapper, path: str, losses: Losses) -> None:
        self._stream, self._path, self._losses = stream, path, losses
        self.is_one_value = False
        self._line, self._values = 0, 0
        self._is_line_over = True
        self._held = 0
        """Characters of this line since the last whole value."""

    def lines(self) -> Iterator[bytes]:
        """Those over the limit are never held whole."""
        limit = MAX_LINE_MIB << 20
        while line := self._stream.readline(limit + 1):
            if len(line) > limit and not line.endswith("\n"):
                self._losses.too_long[self._path] += 1
                while line and not line.endswith("\n"):
                    line = self._stream.readline(_CHUNK)
            # Files that were joined end to end keep their byte-order marks.
            elif line := line.strip(f"\ufeff{_END_OF_FILE} \t\n"):
                yield self._utf8(line)

    def values(self, prefix: str) -> Iterator[bytes]:
        """Holds one at a time, even where a whole array is one line."""
        import ijson  # type: ignore[import-untyped]

        self.is_one_value = True
        try:
            for value in ijson.items(self, prefix, multiple_values=True, buf_size=_CHUNK):
                self._values, self._held = self._values + 1, 0
                yield _encode(value)
        except (ijson.JSONError, UnicodeError, RecursionError) as error:
            raise self.damaged(str(error).partition("\n")[0].rstrip(".")) from None

    def read(self, size: int) -> bytes:
        """For the parser: at most a line, so that an error's line is known."""
        if not (piece := self._stream.readline(size)):
            return b""
        if self._is_line_over:
            self._line, self._held = self._line + 1, 0
        self._is_line_over = piece.endswith("\n")
        self._held += len(piece)
        if self._held > (MAX_LINE_MIB << 20) + _CHUNK:
            raise self.damaged(f"it is over {MAX_LINE_MIB} MiB")
        return self._utf8(piece.rstrip(_END_OF_FILE))

    def damaged(self, cause: str) -> UsageError:
        where = f"line {self._line}, in item {self._values + 1}"
        return UsageError(f"{self._path} cannot be read at {where}: {cause}")

    def _utf8(self, text: str) -> bytes:
        try:
            return text.encode()
        except UnicodeEncodeError:
            self._losses.not_utf8[self._path] += 1
            return text.encode(errors="surrogateescape").decode(errors="replace").encode()
