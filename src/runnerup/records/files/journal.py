"""The one way to resume: a file of JSON lines that grows as work is done.

A line carries `resume_key` of everything that shaped it, and is reused only while that is the same.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from typing import Any, Self, TypeVar

from runnerup.formats.fields import to_json
from runnerup.records.files.compressed import DAMAGED, open_bytes, packed_for
from runnerup.records.files.writing import naming_failures, open_private, replacing
from runnerup.selection import UsageError
from runnerup.support.frontend import Advance, no_progress
from runnerup.support.hashing import short_hash

Item = TypeVar("Item")

_LINES_PACKED_TOGETHER = 200


def resume_key(*shaping_the_result: object) -> str:
    """Of JSON values, such as the model, its server, the prompt and the settings."""
    return short_hash(to_json(shaping_the_result))


def lines_of(values: Iterable[object]) -> bytes:
    return "".join(f"{to_json(value)}\n" for value in values).encode()


class Journal:
    """Read it without `with`. Inside `with`, it can be written, and no other command can."""

    def __init__(self, path: str | Path, first_key: str, what: str) -> None:
        """`first_key` opens our lines, and `what` completes "line 3 is not"."""
        self.path = Path(path)
        self._opening, self._what = f'{{"{first_key}"'.encode(), what
        self._held = ExitStack()
        self._needs_mending = self._is_writing = False

    def __enter__(self) -> Self:
        with ExitStack() as held:
            held.enter_context(locked(self.path))
            self._is_writing = True
            self.load()
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def load(self) -> None:
        """Where a subclass reads what is stored. `with` calls it, once it has the lock."""

    def read(self, parse: Callable[[Any], Item], advance: Advance = no_progress) -> Iterator[Item]:
        """`parse` gets each line's JSON. A last line that a crash cut off is left out."""
        for number, line in enumerate(self._lines(advance), 1):
            try:
                if text := line.decode("utf-8-sig").strip():
                    yield parse(json.loads(text))
            except UsageError as error:
                raise UsageError(f"{self.path}: {error}") from None
            except UnicodeError:
                raise UsageError(f"{self.path} line {number} is not UTF-8; save it so") from None
            except (ValueError, LookupError, TypeError, RecursionError):
                raise UsageError(f"{self.path} line {number} is not {self._what}") from None

    def append(self, values: Iterable[object]) -> None:
        self.append_lines(lines_of(values))

    def append_lines(self, lines: bytes) -> None:
        """Returns once they are on disk. Read the whole journal first, to find a damaged end."""
        if self._needs_mending:
            self.rewrite(line.removesuffix(b"\n") + b"\n" for line in self._lines())
        with naming_failures(self.path), open_private(self.path, "ab") as file:
            file.write(packed_for(self.path, lines))
            file.flush()
            os.fsync(file.fileno())

    def rewrite(self, lines: Iterable[bytes]) -> None:
        unwritten = iter(lines)
        with replacing(self.path, private=True) as file:
            while piece := b"".join(islice(unwritten, _LINES_PACKED_TOGETHER)):
                file.write(packed_for(self.path, piece))
        self._needs_mending = False

    def set_aside(self) -> Path:
        """Start again from nothing. Returns where the lines so far are kept."""
        names = (Path(f"{self.path}.{number}") for number in count(1))
        self._needs_mending = False
        return self.path.rename(next(name for name in names if not name.exists()))

    def _lines(self, advance: Advance = no_progress) -> Iterator[bytes]:
        if self._is_writing and not self.path.exists():
            return
        with open_bytes(self.path, advance) as file:
            try:
                for line in file:
                    self._needs_mending = not line.endswith(b"\n")
                    if not (self._needs_mending and self._is_cut_off(line)):
                        yield line
            except DAMAGED as error:
                # A writer does the lost work again. A reader would miss it in silence.
                if not (self._is_writing and isinstance(error, EOFError)):
                    raise UsageError(f"{self.path} is a damaged gzip or xz file") from None
                self._needs_mending = True

    def _is_cut_off(self, line: bytes) -> bool:
        """A line that holds a whole object was edited, and to leave it out would lose it."""
        try:
            json.JSONDecoder().raw_decode(line.decode(errors="replace"))
        except ValueError:
            return self._opening.startswith(line[: len(self._opening)])
        return False


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep a second command from writing `path`. The lock ends with the process."""
    from filelock import FileLock, Timeout

    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a file; name one")
    target = path.resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"), thread_local=False)
    with naming_failures(path):
        target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError, NotImplementedError):  # Some network file systems have no locks.
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise UsageError(f"another runnerup command is writing to {path}") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
