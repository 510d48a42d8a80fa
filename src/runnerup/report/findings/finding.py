"""One call that went wrong."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from runnerup.records.traces.reviews import ReviewRow
from runnerup.records.traces.rows import Row
from runnerup.selection import ReviewOutcome, ToolCall
from runnerup.support.words import clip

_ARGUMENTS_QUOTED = 300
_FATES: dict[str | None, str] = {
    ReviewOutcome.HELD: "held, so it did not run",
    ReviewOutcome.INSISTED: "insisted on after a hold, so it ran",
}


class Kind(NamedTuple):
    name: str
    meaning: str


KINDS = {
    "doubted_write": Kind("doubted write", "The reviewer thinks that the call is wrong"),
    "invented_value": Kind("invented value", "A write used an id or address from nowhere"),
    "unresolved_error": Kind("unresolved error", "The run ended on a write that failed"),
    "repeated_call": Kind("repeated call", "The same call got the same result again"),
}
"""Gravest first."""


@dataclass(slots=True, eq=False, kw_only=True)
class Finding:
    kind: str
    tool: str
    why: str
    trace_id: str
    span_id: str
    """The step that made the call, or the review of it."""
    shown_by: Row | ReviewRow
    """The span whose captured conversation holds the call, and what came of it."""
    call_id: str = ""
    arguments: str = ""
    """Their start, since a large log may hold very many findings."""
    call_key: int | None = None
    gravity: tuple[float, ...] = ()
    """Among findings of one kind."""
    agent: str = ""
    doubt: float | None = None
    outcome: str | None = None
    """A review's, such as `held`."""

    def quote(self, call: ToolCall) -> None:
        self.arguments = clip(call.arguments, _ARGUMENTS_QUOTED)
        self.call_key = hash((call.name, call.arguments))

    def is_about(self, call: ToolCall) -> bool:
        return hash((call.name, call.arguments)) == self.call_key

    @property
    def title(self) -> str:
        name = KINDS[self.kind].name
        if self.doubt is None:
            return name
        return f"{name} (doubt {self.doubt:.2f}; {_FATES.get(self.outcome, 'not held')})"

    def as_json(self) -> dict[str, Any]:
        always = ("kind", "trace_id", "span_id", "tool", "why")
        if_known = ("call_id", "arguments", "agent", "doubt", "outcome")
        known = (name for name in if_known if getattr(self, name) not in (None, ""))
        return {name: getattr(self, name) for name in (*always, *known)}
