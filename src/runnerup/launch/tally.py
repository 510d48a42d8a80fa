"""Counts what happens in a launched program, whichever of its processes it happens in.

The outermost Python process keeps the counts. Those below it append their events to a file.
"""

from __future__ import annotations

import os
import secrets
from collections import Counter
from contextlib import suppress
from pathlib import Path

_LAUNCHED = "_RUNNERUP_LAUNCHED_PID"
_OUTERMOST = "_RUNNERUP_OUTERMOST_PID"
_FILE = "_RUNNERUP_TALLY"
_APPENDING = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)


def variables_for_the_program() -> dict[str, str]:
    import tempfile

    file = ""
    with suppress(OSError):  # No folder is writable.
        file = str(Path(tempfile.gettempdir(), f"runnerup-{secrets.token_hex(8)}"))
    return {_LAUNCHED: str(os.getpid()), _OUTERMOST: "", _FILE: file}


class Tally:
    def __init__(self) -> None:
        self._outermost = os.environ[_OUTERMOST] = os.environ.get(_OUTERMOST) or str(os.getpid())
        self.is_launched = os.environ.get(_LAUNCHED) == self._outermost
        """Whether the command itself is Python, and not a shell that starts several scripts."""
        self._file = os.environ.get(_FILE) and Path(f"{os.environ[_FILE]}-{self._outermost}")
        self._counts: Counter[str] = Counter()

    @property
    def is_outermost(self) -> bool:
        return str(os.getpid()) == self._outermost

    def add(self, event: str) -> None:
        if self.is_outermost:
            self._counts[event] += 1
        elif self._file:
            with suppress(OSError), os.fdopen(os.open(self._file, _APPENDING, 0o600), "ab") as file:
                file.write(os.fsencode(event) + b"\n")

    def collect(self) -> Counter[str]:
        """The events of every process. For the outermost, as it ends."""
        if self._file:
            with suppress(OSError):
                with self._file.open("rb") as file:
                    self._counts.update(os.fsdecode(line.rstrip(b"\r\n")) for line in file)
                self._file.unlink()
        return self._counts
