"""The log that a replay writes. It is its own journal: a rerun adds only what is missing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from runnerup.records.files.disk import open_private
from runnerup.records.replay.deciding import STAMP
from runnerup.records.traces.otlp_file import spans_in
from runnerup.records.traces.spans import Span
from runnerup.selection import UsageError
from runnerup.support.frontend import Advance

_LINE_START = b'{"resourceSpans"'


class Output:
    def __init__(self, path: str, stamp: str) -> None:
        self._path, self._stamp = Path(path), stamp
        self._cut_off_at: int | None = None
        if self._path.is_dir():
            raise UsageError(f"{path} is a folder; give --output a file's name")

    @property
    def size(self) -> int:
        return self._path.stat().st_size if self._path.is_file() else 0

    def decisions(self, advance: Advance) -> Iterator[Span]:
        """Those that it holds already. Refuses a file that anything else has written to."""
        if not self.size:
            return
        with self._path.open("rb") as file:
            for line in file:
                advance(len(line))
                start = file.tell() - len(line)
                # Only a line that is known to be ours may be taken back.
                if not line.endswith(b"\n") and (start or STAMP.encode() in line):
                    if not _LINE_START.startswith(line[: len(_LINE_START)]):
                        self._checked(None)
                    self._cut_off_at = start
                elif line.strip():
                    yield from map(self._checked, list(spans_in(line)) or [None])

    def _checked(self, span: Span | None) -> Span:
        if span is None or STAMP not in span.resource:
            raise UsageError(f"{self._path} is not the log of a replay; use another name")
        if span.resource[STAMP] != self._stamp:
            raise UsageError(
                f"{self._path} was replayed with another model or another "
                "RUNNERUP_CAPTURE_CONTENT; use another name, or delete it"
            )
        return span

    @contextmanager
    def appending(self) -> Iterator[IO[bytes]]:
        """Call `decisions` first. A line that a crash cut off is taken back."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._cut_off_at is not None:
            os.truncate(self._path, self._cut_off_at)
        with open_private(self._path, "ab") as file:
            yield file
