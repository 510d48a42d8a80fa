"""The conversations that are shown: whole, or cut down to what it takes to judge one step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from runnerup.formats.fields import clip_middle
from runnerup.formats.trimming import newest_within, request_and_instructions
from runnerup.records.traces.reviews import ReviewRow
from runnerup.records.traces.rows import Content, Row
from runnerup.selection import Message
from runnerup.support.words import clip

_WHOLE_CHARACTERS = 30_000_000
_CONVERSATION_CHARACTERS = 10_000
_MESSAGE_CHARACTERS = 2000
_DESCRIPTION_CHARACTERS = 300
_MESSAGE_OVERHEAD = 50

Descriptions = tuple[tuple[str, str], ...]
"""Each tool's name, and the start of its description."""


@dataclass(frozen=True, slots=True)
class Excerpt:
    history: tuple[Message | None, ...] = ()
    """What was said before the decision. `None` stands where messages are left out."""
    reply: Message | None = None
    tools: Descriptions = ()

    @property
    def user_text(self) -> str:
        return next((m.content for m in reversed(self.history) if m and m.role == "user"), "")

    def shortened(self) -> Excerpt:
        """Text is clipped and old messages go, but a call that stays keeps its arguments."""
        messages = [message for message in self.history if message]
        if len(messages) < len(self.history):
            return self
        return Excerpt(tuple(_history(messages)), self.reply and _clipped(self.reply), self.tools)

    def as_text(self) -> str:
        """For a table's cell, and so less the instructions, which every row would repeat."""
        return "\n".join(line for message in self.shortened().history for line in _lines(message))


class Excerpts:
    """Takes rows that were read with content. Past a bound on memory, it shortens the rest."""

    def __init__(self, rows: Iterable[Row | ReviewRow]) -> None:
        self._by_span: dict[str, Excerpt] = {}
        toolsets: dict[Descriptions, Descriptions] = {}
        known: dict[Message, Message] = {}  # Each step repeats the messages of the one before.
        room = _WHOLE_CHARACTERS
        for row in rows:
            if not (content := row.content):
                continue
            tools = _descriptions(content)
            excerpt = Excerpt(
                content.step.messages, content.reply, toolsets.setdefault(tools, tools)
            )
            excerpt = excerpt if room > 0 else excerpt.shortened()
            room -= sum(_size(m) for m in excerpt.history if m and m not in known)
            history = tuple(m and known.setdefault(m, m) for m in excerpt.history)
            self._by_span[row.span_id] = replace(excerpt, history=history)

    def of(self, row: Row | ReviewRow) -> Excerpt:
        """Where the source could not be read again, as a pipe cannot, only the latest message."""
        latest = (Message("user", row.message),) if row.message else ()
        return self._by_span.get(row.span_id) or Excerpt(latest)

    def quote(self, row: Row | ReviewRow) -> str:
        """The latest user message, which the rows of a huge log do not all keep."""
        return row.message or clip(self.of(row).user_text, _MESSAGE_CHARACTERS)


def _descriptions(content: Content) -> Descriptions:
    return tuple((t.name, clip(t.description, _DESCRIPTION_CHARACTERS)) for t in content.step.tools)


def _size(message: Message) -> int:
    arguments = sum(len(call.arguments) for call in message.tool_calls)
    return len(message.content) + arguments + _MESSAGE_OVERHEAD


def _history(messages: Sequence[Message]) -> Iterator[Message | None]:
    def size_at(position: int) -> int:
        return _size(_clipped(messages[position]))

    essential = request_and_instructions([message.role for message in messages])
    following = 0
    for position in newest_within(_CONVERSATION_CHARACTERS, len(messages), size_at, essential):
        if position > following:
            yield None
        yield _clipped(messages[position])
        following = position + 1
    if following < len(messages):
        yield None


def _clipped(message: Message) -> Message:
    return replace(message, content=clip_middle(message.content, _MESSAGE_CHARACTERS))


def _lines(message: Message | None) -> Iterator[str]:
    if message is None:
        yield "[some messages are left out]"
    elif message.role != "system":
        if message.content:
            yield f"{message.role}: {message.content}"
        for call in message.tool_calls:
            yield f"{message.role} called {call.name} {call.arguments}"
