"""Files that may be plain, gzip or xz."""

from __future__ import annotations

import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from runnerup.selection import UsageError
from runnerup.support.frontend import Advance, no_progress

try:
    import lzma
except ImportError:  # Python can be built without it.
    lzma = None  # type: ignore[assignment]

DAMAGED: tuple[type[Exception], ...] = (EOFError, zlib.error, gzip.BadGzipFile)
"""What reading a damaged compressed file raises."""
DAMAGED += (lzma.LZMAError,) if lzma else ()
_SUFFIX_BY_START = {b"\x1f\x8b": ".gz", b"\xfd7": ".xz"}
_MOST_UNPACKED_BYTES = 128 << 20


class _Counted(io.FileIO):
    advance: Advance

    def readinto(self, buffer: object, /) -> int:
        count = super().readinto(cast(bytearray, buffer)) or 0
        self.advance(count)
        return count


@contextmanager
def open_bytes(path: str | Path, advance: Advance = no_progress) -> Iterator[io.BufferedReader]:
    """A file or pipe, unpacked if it is gzip or xz. `advance` hears of the bytes read from disk."""
    with _Counted(os.fspath(path)) as raw:
        raw.advance = advance
        stream: io.BufferedReader = io.BufferedReader(raw, 1 << 20)
        suffix = _SUFFIX_BY_START.get(stream.peek(2)[:2])
        if suffix == ".gz":
            stream = cast(io.BufferedReader, gzip.GzipFile(fileobj=stream))
        elif suffix == ".xz":
            _require_lzma(path)
            stream = cast(io.BufferedReader, lzma.LZMAFile(stream))
        yield stream


def read_whole(path: str | Path) -> bytes:
    most = max(_MOST_UNPACKED_BYTES, Path(path).stat().st_size)
    data = bytearray()
    try:
        with open_bytes(path) as stream:
            while piece := stream.read(1 << 20):
                data += piece
                if len(data) > most:
                    raise UsageError(f"{path} is too large unpacked; unpack it to a file first")
        return bytes(data)
    except DAMAGED:
        raise UsageError(f"{path} is a damaged gzip or xz file") from None


def start_of(path: str, size: int) -> str:
    """Empty for a file that cannot be read, and for a pipe, whose start this would eat."""
    if not Path(path).is_file():
        return ""
    with suppress(*DAMAGED, OSError), open_bytes(path) as stream:
        start = stream.read(size)
        return start.decode(json.detect_encoding(start), errors="replace")
    return ""


def packed_for(path: Path, data: bytes) -> bytes:
    """Compressed as `path` is, or as its name says if it is new. Such pieces can be joined."""
    suffix: str | None = path.suffix
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            suffix = _SUFFIX_BY_START.get(file.read(2))
    if suffix == ".xz":
        _require_lzma(path)
        return lzma.compress(data, preset=1)
    return gzip.compress(data) if suffix == ".gz" else data


def _require_lzma(path: str | Path) -> None:
    if not lzma:
        raise UsageError(f"{path} is xz, which this Python was built without")
