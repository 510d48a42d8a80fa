"""What has been called in each run, so that the gate cannot loop however a history is rewritten.

A request belongs to a remembered run if it has the same session, trace or framework run, holds one
of that run's tool calls, or opens with the same words. A tool that the run has called is then not
forced. Where the request could as well be a new one, the tool may be forced a few more times.
"""

from __future__ import annotations

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

from runnerup.rules.plan import conversation_of
from runnerup.selection import Message, Step, ToolCall

FORCES_IF_MAYBE_A_NEW_TURN = 3
FORCES_IF_MAYBE_ANOTHER_USER = 20
"""Where only the opening ties a request to a run, as with popular messages and load tests."""
_FORGET_AFTER_SECONDS = 900.0
_MAX_KEYS = 10_000
_REQUESTS_KEPT = 8


@dataclass(frozen=True, slots=True)
class _Run:
    until: float
    called: Mapping[str, int]
    """A hash of each called tool's description, by its name."""
    forced: Counter[str]
    requests: tuple[int, ...]
    """Hashes of the latest requests' messages."""
    ids: frozenset[Hashable]
    is_answered: bool = False
    """Some agent has replied in words since the last call. It may have been only a worker."""


class RunMemory:
    """Bounded, and shared by every calling thread."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._runs: OrderedDict[Hashable, _Run] = OrderedDict()
        self._lock = threading.RLock()  # The garbage collector may end a stream while it is held.

    def recall(self, step: Step, session: object, run_ids: Iterable[Hashable]) -> Recollection:
        """`run_ids` are the trace and the framework's run, where there are any."""
        return Recollection(self, step, session, run_ids)

    def find(self, keys: Iterable[Hashable]) -> dict[Hashable, _Run]:
        now = self._clock()
        return {key: run for key in keys if (run := self._runs.get(key)) and run.until > now}

    def keep(self, key: Hashable, run: _Run) -> None:
        with self._lock:
            self._runs[key] = run
            self._runs.move_to_end(key)
            if len(self._runs) > _MAX_KEYS:
                self._runs.popitem(last=False)

    def expiry(self) -> float:
        return self._clock() + _FORGET_AFTER_SECONDS


class Recollection:
    """One request's view of the memory."""

    def __init__(
        self, memory: RunMemory, step: Step, session: object, run_ids: Iterable[Hashable]
    ) -> None:
        self._memory = memory
        self._step = step
        self._request = hash(step.messages)
        self._session: Hashable = ("session", str(session)) if session else None
        self._run_keys: list[Hashable] = [("run", run_id) for run_id in run_ids if run_id]
        self._opening: Hashable = ("opening", conversation_of(step), self._session)
        self._own_keys = [*filter(None, [self._session, self._opening]), *self._run_keys]

    def _runs(self) -> dict[Hashable, _Run]:
        return self._memory.find([*self._own_keys, *_call_keys(self._step.messages)])

    def allows(self, tool: str) -> bool:
        return all(
            tool not in run.called or run.forced[tool] < self._forces_allowed(tool, key, run)
            for key, run in self._runs().items()
        )

    def _forces_allowed(self, tool: str, key: Hashable, run: _Run) -> int:
        """For a tool that the run has called: none, unless this request may not be of that run."""
        step, is_repeat = self._step, self._request in run.requests
        said = [message for message in step.messages if message.role != "system"]
        before = next((message for message in reversed(said) if message.role != "user"), None)
        follows_a_reply = before and before is not said[-1] and _is_in_words(before)
        if key == self._opening and not self._session:
            is_elsewhere = run.ids and self._run_keys and run.ids.isdisjoint(self._run_keys)
            if is_elsewhere or (step.is_opening and run.is_answered):
                return FORCES_IF_MAYBE_ANOTHER_USER
        if follows_a_reply or (step.is_opening and (run.is_answered or key == self._session)):
            return FORCES_IF_MAYBE_A_NEW_TURN
        if run.called[tool] != self._description_of(tool):  # A nested agent's tool of that name.
            return FORCES_IF_MAYBE_A_NEW_TURN
        if is_repeat and key not in self._run_keys:
            return FORCES_IF_MAYBE_A_NEW_TURN if self._session else FORCES_IF_MAYBE_ANOTHER_USER
        return 0

    def _description_of(self, name: str) -> int:
        return hash(next((tool.description for tool in self._step.tools if tool.name == name), ""))

    def note_force(self, tool: str) -> None:
        """Noted at once, since the application may stop reading the reply at the call."""
        self.note(Message("assistant", tool_calls=(ToolCall(tool),)), forced=tool)

    def note(self, reply: Message, forced: str | None = None) -> None:
        """The application has had this reply."""
        runs = self._runs()
        if not reply.tool_calls:
            # Only this agent's tools are freed: its supervisor's turn may go on.
            own = {tool.name for tool in self._step.tools}
            for key, run in runs.items():
                kept = Counter({tool: n for tool, n in run.forced.items() if tool not in own})
                left = {tool: known for tool, known in run.called.items() if tool not in own}
                self._memory.keep(key, replace(run, called=left, forced=kept, is_answered=True))
            return
        forces: Counter[str] = Counter()
        for run in runs.values():
            forces |= run.forced
        forces.update([forced] if forced else ())
        called = {tool: known for run in runs.values() for tool, known in run.called.items()}
        called |= {call.name: self._description_of(call.name) for call in reply.tool_calls}
        requests = [request for run in runs.values() for request in run.requests]
        merged = _Run(
            self._memory.expiry(),
            called,
            forces,
            tuple(dict.fromkeys([self._request, *requests]))[:_REQUESTS_KEPT],
            frozenset(self._run_keys),
        )
        for key in {*self._own_keys, *runs, *_call_keys([reply])}:
            # Many users may share an opening, and their traffic must not keep it from fading.
            is_shared = key == self._opening and key in runs and runs[key].called
            self._memory.keep(key, replace(merged, until=runs[key].until) if is_shared else merged)


def _is_in_words(message: Message) -> bool:
    return message.role == "assistant" and not message.tool_calls


def _call_keys(messages: Iterable[Message]) -> list[Hashable]:
    return [("call", call.id, call.name) for m in messages for call in m.tool_calls if call.id]
