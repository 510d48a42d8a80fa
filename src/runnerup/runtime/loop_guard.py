"""Keeps the gate from forcing one tool again and again, however a history is rewritten.

1. A tool that the run has called is not forced until the user makes a new request.
2. One conversation has one tool forced at most three times.
3. An answer in words restarts that count, but only for tools that read.
"""

from __future__ import annotations

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from runnerup.formats.handoffs import tool_of
from runnerup.rules.writes import writes
from runnerup.selection import Message, Step, Tool

MOST_FORCES = 3
_FORGET_AFTER_SECONDS = 900.0
_MAX_KEYS = 10_000


@dataclass(slots=True)
class _Tally:
    called: set[tuple[str, str]] = field(default_factory=set)
    """Names with descriptions, since a nested agent may have another tool of the same name."""
    forced: Counter[str] = field(default_factory=Counter)
    last_seen: float = 0.0


class LoopGuard:
    """A tally for each conversation, under every key by which it may come back.

    Bounded, and shared by every calling thread.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        self.lock = threading.RLock()  # The garbage collector may end a stream while it is held.
        self._clock = clock
        self._tallies: OrderedDict[Hashable, _Tally] = OrderedDict()

    def find(self, keys: Iterable[Hashable]) -> dict[Hashable, _Tally]:
        since = self._clock() - _FORGET_AFTER_SECONDS
        known = ((key, self._tallies.get(key)) for key in keys)
        return {key: tally for key, tally in known if tally and tally.last_seen > since}

    def keep(self, keys: Iterable[Hashable], tally: _Tally) -> None:
        tally.last_seen = self._clock()
        for key in keys:
            self._tallies[key] = tally
            self._tallies.move_to_end(key)
        while len(self._tallies) > _MAX_KEYS:
            self._tallies.popitem(last=False)


class GuardedRun:
    """What the guard knows of one request's conversation."""

    def __init__(self, guard: LoopGuard, step: Step, session: object, run_id: Hashable) -> None:
        self.lock = guard.lock
        """Held from a ruling until its force is counted, so that parallel calls count too."""
        self._guard, self._step = guard, step
        self._run_key = ("run", run_id) if run_id else None
        # A session tells one user from another, whatever they say.
        spoken = [("session", str(session))] if session else list(_keys_of_user_messages(step))
        self._own_keys: list[Hashable] = [spoken[-1], *filter(None, [self._run_key])]
        self._keys = [*spoken, *self._own_keys, *_keys_of_calls(step.messages)]

    def spent_tools(self) -> set[str]:
        """Those that must not be forced now."""
        spent = {call.name for message in self._step.turn for call in message.tool_calls}
        goes_on = not _is_a_new_request(self._step)
        with self.lock:
            for key, tally in self._guard.find(self._keys).items():
                spent.update(tool for tool, count in tally.forced.items() if count >= MOST_FORCES)
                if goes_on or key == self._run_key:
                    spent.update(t.name for t in self._step.tools if _identity(t) in tally.called)
        return spent

    def count_force(self, tool: str, change: int = 1) -> None:
        with self.lock:
            self._tally().forced[tool] += change

    def note(self, reply: Message) -> None:
        """The application has had this reply."""
        with self.lock:
            if names := {call.name for call in reply.tool_calls}:
                called = (_identity(tool) for tool in self._step.tools if tool.name in names)
                self._tally(_keys_of_calls([reply])).called.update(called)
            elif self._guard.find(self._keys):
                tally = self._tally()
                # Only this agent's tools are freed: its supervisor's turn may go on.
                for tool in self._step.tools:
                    tally.called.discard(_identity(tool))
                    if not writes(tool):
                        del tally.forced[tool.name]

    def _tally(self, new_keys: Iterable[Hashable] = ()) -> _Tally:
        """One that joins all that this request is tied to."""
        found = self._guard.find(self._keys)
        joined = next(iter(found.values()), _Tally())
        for tally in found.values():
            joined.called |= tally.called
            joined.forced |= tally.forced
        self._guard.keep([*self._own_keys, *found, *new_keys], joined)
        return joined


def _identity(tool: Tool) -> tuple[str, str]:
    return tool.name, tool.description


def _is_a_new_request(step: Step) -> bool:
    """Whether the user has just opened the conversation, or spoken after an answer in words."""
    said = (message for message in reversed(step.messages) if message.role != "system")
    latest, before = next(said, None), next(said, Message("assistant"))
    is_after_words = before.role == "assistant" and not before.tool_calls
    return latest is not None and latest.role == "user" and is_after_words


def _keys_of_user_messages(step: Step) -> Iterator[Hashable]:
    """One for each point in the conversation, so that two that start alike can part."""
    said = [message.content for message in step.messages if message.role == "user"]
    so_far = 0
    for text in said or [""]:
        so_far = hash((so_far, text))
        yield "said", so_far


def _keys_of_calls(messages: Iterable[Message]) -> list[Hashable]:
    # Some servers number each reply's calls from 0, so an id alone would join strangers.
    calls = (call for message in messages for call in message.tool_calls if call.id)
    return [
        ("call", call.id, tool_of(call.name), hash("".join(call.arguments.split())))
        for call in calls
    ]
