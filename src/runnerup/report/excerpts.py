"""Conversations, cut down to what a person needs to judge one step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from runnerup.formats.fields import clip_middle
from runnerup.formats.trimming import newest_within, request_and_instructions
from runnerup.records.traces.rows import Content, Row
from runnerup.selection import Message, ToolCall
from runnerup.support.words import clip

_CONVERSATION_CHARACTERS = 10_000
_MESSAGE_CHARACTERS = 2000
_ARGUMENT_CHARACTERS = 1000
_DESCRIPTION_CHARACTERS = 300
_NAME_CHARACTERS = 130
_MOST_CALLS = 20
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

    def as_text(self) -> str:
        """The history, less the instructions, which would be the same in every row of a table."""
        return "\n".join(line for message in self.history for line in _lines(message))


class Excerpts:
    """Takes rows that were read with content, and keeps only a bounded part of each."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._by_span: dict[str, Excerpt] = {}
        toolsets: dict[Descriptions, Descriptions] = {}
        for row in rows:
            if content := row.content:
                tools = _descriptions(content)
                self._by_span[row.span_id] = Excerpt(
                    tuple(_history(content.step.messages)),
                    content.reply and _clipped(content.reply),
                    toolsets.setdefault(tools, tools),
                )

    def of(self, row: Row) -> Excerpt:
        """Where the source could not be read again, as a pipe cannot, only the latest message."""
        latest = (Message("user", row.message),) if row.message else ()
        return self._by_span.get(row.span_id) or Excerpt(latest)

    def quote(self, row: Row) -> str:
        """The latest user message, which the rows of a huge log do not all keep."""
        return row.message or self.of(row).user_text


def _descriptions(content: Content) -> Descriptions:
    return tuple((t.name, clip(t.description, _DESCRIPTION_CHARACTERS)) for t in content.step.tools)


def _history(messages: tuple[Message, ...]) -> Iterator[Message | None]:
    def size_at(position: int) -> int:
        message = _clipped(messages[position])
        arguments = sum(len(call.arguments) for call in message.tool_calls)
        return len(message.content) + arguments + _MESSAGE_OVERHEAD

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
    calls = tuple(
        ToolCall(clip(call.name, _NAME_CHARACTERS), clip(call.arguments, _ARGUMENT_CHARACTERS))
        for call in message.tool_calls[:_MOST_CALLS]
    )
    return Message(message.role, clip_middle(message.content, _MESSAGE_CHARACTERS), calls)


def _lines(message: Message | None) -> Iterator[str]:
    if message is None:
        yield "[some messages are left out]"
    elif message.role != "system":
        if message.content:
            yield f"{message.role}: {message.content}"
        for call in message.tool_calls:
            yield f"{message.role} called {call.name} {call.arguments}"
