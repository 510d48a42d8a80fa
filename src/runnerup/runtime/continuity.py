"""What ties a request to the ones before it, where its own messages no longer do.

A server may hold the history, and a framework may trim or summarise it in mid-run. The memory is
this process's own: a run that moves to another process is counted afresh from there.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, replace

from runnerup.formats.fields import clip_middle
from runnerup.formats.handoffs import tool_of
from runnerup.rules.plan import conversation_of
from runnerup.runtime.adapter import ChatRequest, ServerHistory
from runnerup.selection import Message, Step, ToolCall
from runnerup.support.hashing import short_hash

_MAX_CALLS = 10_000
_MAX_BYTES = 16_000_000
_TEXT_CHARACTERS = 4096
_BYTES_PER_OBJECT = 200
_BYTES_PER_SCHEMA = 2000


@dataclass(frozen=True, slots=True)
class _Turn:
    """The latest turn of a conversation that a server holds, with its long texts cut."""

    conversation: str
    step: Step
    size: int


class Continuity:
    """Bounded, and shared by every calling thread."""

    def __init__(self) -> None:
        self._turns: OrderedDict[Hashable, _Turn] = OrderedDict()
        self._size = 0
        self._calls: OrderedDict[Hashable, tuple[str, bool]] = OrderedDict()
        """The conversation that last made a call, and whether it alone has had that call's id."""
        self._lock = threading.RLock()  # The garbage collector may end a stream while it is held.

    def resume(self, request: ChatRequest, session: object) -> str:
        """Put back into the request's step what the server holds, and name its conversation."""
        held = request.server_history
        if held and held.continues:
            turn = self._turns.get((request.endpoint, held.continues))
            if turn:
                request.step = _continued(turn.step, request.step)
            if not session:
                return turn.conversation if turn else short_hash(held.continues)
        known = None if session else self._conversation_by_last_call(request.step)
        return known or conversation_of(request.step, session)

    def _conversation_by_last_call(self, step: Step) -> str | None:
        if not (turn := step.turn):
            return None
        call = next((m.tool_calls[-1] for m in reversed(turn) if m.tool_calls), None)
        if call is None or (found := self._calls.get((call.id, tool_of(call.name)))) is None:
            return None
        conversation, is_unique = found
        # Some servers number each reply's calls from 0. A user's words are then the better guide.
        return conversation if is_unique or len(turn) == len(step.messages) else None

    def note(self, request: ChatRequest, conversation: str, reply: Message, reply_id: str) -> None:
        """The application has had this reply."""
        held = request.server_history
        with self._lock:
            for call in reply.tool_calls:
                if call.id:
                    self._keep_call((call.id, tool_of(call.name)), conversation)
            if held and held.is_kept and (name := held.conversation_id or reply_id):
                turn = _latest_turn(conversation, request.step, reply, held)
                self._keep_turn((request.endpoint, name), turn)

    def _keep_call(self, key: Hashable, conversation: str) -> None:
        before = self._calls.pop(key, None)
        self._calls[key] = (conversation, before in (None, (conversation, True)))
        if len(self._calls) > _MAX_CALLS:
            self._calls.popitem(last=False)

    def _keep_turn(self, key: Hashable, turn: _Turn) -> None:
        replaced = self._turns.pop(key, None)
        self._turns[key] = turn
        self._size += turn.size - (replaced.size if replaced else 0)
        while self._size > _MAX_BYTES:
            self._size -= self._turns.popitem(last=False)[1].size


def _continued(earlier: Step, step: Step) -> Step:
    instructions = [message for message in step.messages if message.role == "system"]
    said = [message for message in step.messages if message.role != "system"]
    if said[:1] == [Message("assistant")]:
        del said[0]  # It only stood in for the reply that is now known.
    messages = (*instructions, *earlier.messages, *said)
    return Step(messages, step.tools or earlier.tools, step.tool_required)


def _latest_turn(conversation: str, step: Step, reply: Message, held: ServerHistory) -> _Turn:
    start = max(len(step.messages) - len(step.turn) - 1, 0)
    kept = [message for message in (*step.messages[start:], reply) if message.role != "system"]
    tools = step.tools if held.includes_tools else ()
    if held.includes_tools:
        kept[:0] = [message for message in step.messages if message.role == "system"][:1]
    messages = tuple(map(_shortened, kept))
    texts = [m.content for m in messages] + [c.arguments for m in messages for c in m.tool_calls]
    size = sum(map(len, texts)) + _BYTES_PER_OBJECT * len(texts) + _BYTES_PER_SCHEMA * len(tools)
    return _Turn(conversation, Step(messages, tools), size)


def _shortened(message: Message) -> Message:
    texts = (message.content, *(call.arguments for call in message.tool_calls))
    if max(map(len, texts)) <= _TEXT_CHARACTERS:
        return message
    calls = tuple(
        ToolCall(call.name, clip_middle(call.arguments, _TEXT_CHARACTERS), call.id)
        for call in message.tool_calls
    )
    content = clip_middle(message.content, _TEXT_CHARACTERS)
    return replace(message, content=content, tool_calls=calls)
