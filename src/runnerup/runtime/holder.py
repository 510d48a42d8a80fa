"""What a framework's holder tells the runtime. Like an adapter, it only translates."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from runnerup.runtime.adapter import Call


@dataclass(frozen=True, slots=True)
class ToolRun:
    """A call that the framework is about to run."""

    call_id: str
    name: str
    arguments: Mapping[str, Any] | str
    """As the tool will get them, perhaps with some of the framework's own; or as JSON."""
    must_run: bool = False
    """A person has approved it, or the chat model would not get to see an objection."""
    ends_run: Callable[[str], bool] = lambda name: False
    """Whether a call of this tool, anywhere in the same reply, ends the agent's run."""


@dataclass(frozen=True, slots=True)
class HoldPoint:
    """Where a framework runs a tool. An objection given here becomes part of its own history."""

    module: str
    target: str
    read: Callable[[Call], ToolRun | Awaitable[ToolRun | None] | None]
    refuse: Callable[[Call, str], Any]
    """What to return in place of running the tool, given the objection."""


@dataclass(frozen=True, slots=True)
class Lookout:
    """An earlier place, from which it can be seen that some calls must not be held."""

    module: str
    target: str
    read: Callable[[Call], Iterable[ToolRun]]


@dataclass(frozen=True, slots=True)
class Holder:
    framework: str
    """The name of its adapter."""
    points: tuple[HoldPoint, ...]
    lookouts: tuple[Lookout, ...] = ()
    invocation: Callable[[], object] = lambda: None
    """Differs between a chat call and its tool if the run was paused, as for a person's word."""
