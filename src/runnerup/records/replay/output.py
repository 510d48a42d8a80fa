"""The log that a command makes of recorded calls. A rerun adds only what is missing."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

from runnerup.records.files.journal import Journal
from runnerup.records.traces.containers.otlp import spans_of_request
from runnerup.records.traces.spans import Span
from runnerup.selection import UsageError
from runnerup.support.frontend import Advance, no_progress

STAMP = "runnerup.replay"
"""A resource attribute on each line, which holds the key of all that shaped the line."""
# Lines compress well only together, and each write waits for the disk.
_MOST_SECONDS_HELD = 2.0
_MOST_BYTES_HELD = 8 << 20


class Log(Journal):
    def __init__(self, path: str, stamp: str, command: str) -> None:
        super().__init__(path, "resourceSpans", f"from `runnerup {command}`; use another name")
        if self.path.is_dir():
            raise UsageError(f"{path} is a folder; give --output a file's name")
        self._stamp = stamp
        self._waiting = bytearray()
        self._written_at = float("-inf")

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.is_file() else 0

    def load(self) -> None:
        """Refuses another's log before any work is done."""
        with closing(self.read(self._checked)) as lines:  # type: ignore[type-var]
            next(lines, None)

    def spans(self, advance: Advance = no_progress) -> Iterator[Span]:
        """Those that it holds already. Read them all before writing."""
        return chain.from_iterable(self.read(self._checked, advance))

    def write(self, lines: Iterable[bytes]) -> None:
        self._waiting += b"".join(lines)
        is_due = time.monotonic() - self._written_at >= _MOST_SECONDS_HELD
        if is_due or len(self._waiting) >= _MOST_BYTES_HELD:
            self.flush()

    def flush(self) -> None:
        lines, self._waiting = bytes(self._waiting), bytearray()
        if lines:
            self.append_lines(lines)
            self._written_at = time.monotonic()

    def __exit__(self, *failure: object) -> None:
        try:
            if failure[0] is None and not self.size and not self._waiting:
                self.append_lines(b"")  # An empty shard still has a log to report on.
            self.flush()
        finally:
            super().__exit__(*failure)

    def _checked(self, line: Any) -> list[Span]:
        spans = [span for span in spans_of_request(line) if span and STAMP in span.resource]
        if not spans:
            raise ValueError
        if any(span.resource[STAMP] != self._stamp for span in spans):
            raise UsageError(
                "it was made with another model, other settings or other --tools; use another "
                "name, or delete it"
            )
        return spans
