"""Opening files, gzipped or not, and writing files so that nothing is lost."""

from __future__ import annotations

import gzip
import io
import json
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from runnerup.formats.fields import encodable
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
_START_BYTES = 1 << 16
_DATA = re.compile(r'\W*(resourceSpans|runnerup_grade|runnerup_experiment)"|.*\bexpected\b', re.I)
# Below a title or in indented JSON, `expected` must be a whole column or key.
_LABELS = re.compile(r'(^|[,;|\t\r{]) *"?expected"? *([,;|\t\r:]|$)', re.I | re.M)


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


@contextmanager
def naming_failures(path: str | Path) -> Iterator[None]:
    """The error of a full disk names no file."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def open_private(path: str | Path, mode: str) -> IO[bytes]:
    """Open for writing. The file becomes its owner's only, because it may hold users' text."""
    if Path(path).is_file():
        with suppress(OSError):  # Some file systems have no modes.
            Path(path).chmod(0o600)
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def replacing(path: str | Path, *, private: bool) -> Iterator[IO[bytes]]:
    """A file that replaces `path` whole or not at all. Its folder is made if need be."""
    target = Path(path)
    with naming_failures(path):
        if target.exists() and not target.is_file():  # A device or a pipe must not be replaced.
            with target.open("wb") as device:
                yield device
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
        try:
            with open_private(draft, "xb") if private else draft.open("xb") as file:
                if target.exists() and not private:
                    with suppress(OSError):
                        shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_atomically(path: str | Path, data: str | bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(encodable(data).encode() if isinstance(data, str) else data)


def refuse_overwriting(outputs: list[str | None], inputs: list[str]) -> None:
    """Stop a command from writing over one of its inputs, or two outputs to one file."""
    taken = {Path(name).resolve() for name in inputs}
    for output in filter(None, outputs):
        if Path(output).resolve() in taken:
            raise UsageError(f"{output} is named twice, and would be overwritten; use another name")
        taken.add(Path(output).resolve())


def refuse_replacing_data(output: str | None) -> None:
    """With its file name forgotten, `--html *.jsonl` takes the first log for the output."""
    start = start_of(output, _START_BYTES).lstrip() if output else ""
    if _DATA.match(start) or (_LABELS.search(start) and not start.startswith("<")):
        raise UsageError(
            f"{output} holds decisions, labels or results, and would be overwritten; "
            "use another name"
        )
