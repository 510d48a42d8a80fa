"""A finished run, and the file that keeps each one as it arrives."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired, Self, TypedDict

from runnerup.records.files import journal
from runnerup.records.files.disk import open_private
from runnerup.records.traces.rows import Row, message_key
from runnerup.selection import UsageError
from runnerup.support.hashing import short_hash

VERSION = 1
_MARK = "runnerup_experiment"
_UNLESS_STATED = {"gate_required": False}

Conditions = Mapping[str, Any]
"""What must stay the same for runs to belong to one experiment."""


class Task(NamedTuple):
    """What names a run. It holds no label, so a label can be corrected without running again."""

    message: str
    copy: int
    """Tells apart the cases that have the same message, from 0."""
    arm: str
    repeat: int


class Selection(TypedDict):
    """One decision of a run, with what its chat call used."""

    span_id: str
    started: float
    seconds: float
    attributes: dict[str, Any]
    chat_input_tokens: int | None
    chat_output_tokens: int | None
    chat_cache_read_tokens: NotRequired[int]
    chat_cache_write_tokens: NotRequired[int]
    """These two are among the input tokens. 0.1.0 did not store them."""


@dataclass(slots=True, kw_only=True)
class Result:
    task: Task
    trace_id: str
    started: float
    status: Literal["ok", "error", "timeout"] = "ok"
    seconds: float = 0.0
    cold: bool = False
    """Its worker's first run, which pays for the agent's lazy imports and clients."""
    reply: str = ""
    error: str = ""
    selections: list[Selection] = field(default_factory=list)

    def rows(self, *, content: bool = False) -> list[Row]:
        rows = [
            Row.from_attributes(
                selection["attributes"],
                span_id=selection["span_id"],
                trace_id=self.trace_id,
                started=selection["started"],
                seconds=selection["seconds"],
                content=content,
            )
            for selection in self.selections
        ]
        for row in rows:
            # The unit of evidence is the case, whatever sessions and wording the agent adds.
            row.conversation, row.message_key = self.task.message, message_key(self.task.message)
        return rows

    def as_json(self) -> dict[str, Any]:
        stored = asdict(self)
        del stored["task"]
        return self.task._asdict() | stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Result:
        known = {part.name: stored[part.name] for part in fields(cls) if part.name in stored}
        return cls(task=Task(*(stored[name] for name in Task._fields)), **known)


def default_path(conditions: Conditions) -> Path:
    """Other conditions get another file, so a plain second run never mixes or refuses."""
    return Path(f"experiment-{short_hash(json.dumps(conditions, sort_keys=True))[:8]}.jsonl")


class ResultsFile:
    """A line of conditions, then a line per run. Only one process at a time can hold it."""

    def __init__(self, path: Path, conditions: Conditions, *, restart: bool = False) -> None:
        self.path = path
        self.results: dict[Task, Result] = {}
        self.set_aside: Path | None = None
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a file; name one for --results")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._open()
        try:
            self._read(conditions, restart)
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def save(self, result: Result) -> None:
        journal.append(self._file, [result.as_json()])
        self.results[result.task] = result

    def _open(self) -> None:
        self._file = open_private(self.path, "a+b")
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # Some network file systems have no locks.
                try:
                    fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    self._file.close()
                    raise UsageError(f"another experiment is writing to {self.path}") from None

    def _read(self, conditions: Conditions, restart: bool) -> None:
        self._file.seek(0)
        if header := self._file.readline():
            stored = self._conditions_in(header)
            if not restart:
                self._refuse_other(stored, conditions)
                self._read_runs()
                return
            self._file.close()
            names = (Path(f"{self.path}.{number}") for number in count(1))
            self.set_aside = self.path.rename(next(name for name in names if not name.exists()))
            self._open()
        journal.append(self._file, [{_MARK: VERSION, "conditions": conditions}])

    def _conditions_in(self, header: bytes) -> Conditions:
        try:
            stored = json.loads(header)
            is_newer, conditions = stored[_MARK] > VERSION, dict(stored["conditions"])
        except (ValueError, LookupError, TypeError):
            raise UsageError(
                f"{self.path} is not an experiment's results; name another file with --results"
            ) from None
        if is_newer:
            raise UsageError(f"{self.path} was written by a newer runnerup; upgrade to read it")
        return conditions

    def _refuse_other(self, stored: Conditions, conditions: Conditions) -> None:
        stored, conditions = {**_UNLESS_STATED, **stored}, {**_UNLESS_STATED, **conditions}
        changes = [
            f"{name} was {stored[name]} and is now {now}"
            for name, now in conditions.items()
            if stored.get(name, now) != now
        ]
        if changes:
            raise UsageError(
                f"{self.path} holds another experiment ({'; '.join(changes)}); "
                "name another file with --results, or set it aside with --restart"
            )

    def _read_runs(self) -> None:
        text = "\n" + self._file.read().decode(errors="replace")  # Keeps the header's line number.
        what = "a run; delete that line to run it again"
        runs = list(journal.read_lines(text, Result.from_json, "message", self.path, what))
        self.results = {run.task: run for run in reversed(runs)}
        self._file.seek(0)
        lines = self._file.readlines()
        if not lines[-1].endswith(b"\n"):
            if sum(bool(line.strip()) for line in lines[1:]) > len(runs):  # The writer was killed.
                self._file.truncate(self._file.tell() - len(lines[-1]))
            else:
                self._file.write(b"\n")
