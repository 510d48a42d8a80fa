"""A finished run, and the file that keeps each one as it arrives."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from runnerup.records.files.journal import Journal
from runnerup.records.traces.rows import Row, message_key
from runnerup.selection import UsageError
from runnerup.support.hashing import short_hash

VERSION = 1
_MARK = "runnerup_experiment"
_UNLESS_STATED = {"gate_required": False, "allow_force": []}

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


class ResultsFile(Journal):
    """A line of conditions, then a line per run."""

    def __init__(self, path: Path, conditions: Conditions, *, restart: bool = False) -> None:
        super().__init__(path, "message", "part of an experiment's results")
        self._conditions, self._restart = conditions, restart
        self.results: dict[Task, Result] = {}
        self.earlier_runs: Path | None = None
        """Where `restart` put them."""

    def load(self) -> None:
        stored = next(self.read(_conditions_in), None)
        if stored is not None and not self._restart:
            self._refuse_other(stored)
            runs = self.read(lambda line: None if _MARK in line else Result.from_json(line))
            self.results = {run.task: run for run in reversed(list(runs)) if run}
            return
        if stored is not None:
            self.earlier_runs = self.set_aside()
        self.append([{_MARK: VERSION, "conditions": self._conditions}])

    def save(self, result: Result) -> None:
        self.append([result.as_json()])
        self.results[result.task] = result

    def _refuse_other(self, stored: Conditions) -> None:
        stored = {**_UNLESS_STATED, **stored}
        changes = [
            f"{name} was {stored[name]} and is now {now}"
            for name, now in {**_UNLESS_STATED, **self._conditions}.items()
            if stored.get(name, now) != now
        ]
        if changes:
            raise UsageError(
                f"{self.path} holds another experiment ({'; '.join(changes)}); "
                "name another file with --results, or set it aside with --restart"
            )


def _conditions_in(header: Any) -> Conditions:
    if _MARK not in header:
        raise UsageError("these are not an experiment's results; name another file with --results")
    if header[_MARK] > VERSION:
        raise UsageError("these runs were written by a newer runnerup; upgrade to read them")
    return dict(header["conditions"])
