"""Keeps finished calls that wait to be recorded within a number of bytes.

Past the limit a call gives up its text, and with that any decision not yet begun, but it still
gets its record. Nothing here takes a lock, because the garbage collector may be the caller.
"""

from __future__ import annotations

from dataclasses import replace

from runnerup.formats.fields import clip_middle
from runnerup.runtime.limits import Limits
from runnerup.selection import Message, Step, Tool

_OBJECT_BYTES = 150
_SCHEMA_BYTES_PER_CHARACTER = 6  # Nested dicts take several times the room of their text.
_REQUEST_CHARACTERS = 1000
_MAX_MENUS = 64
_TEXTLESS = {role: Message(role) for role in ("system", "user", "assistant", "tool")}


class Backlog:
    def __init__(self) -> None:
        self.bytes = 0
        """Threads may race to change it, so it starts afresh whenever the queue is empty."""
        self._menus: dict[tuple[str, ...], tuple[Tool, ...]] = {}

    def clear(self) -> None:
        self.bytes = 0
        self._menus.clear()

    def admit(self, step: Step, limits: Limits) -> tuple[Step, int, bool]:
        """The step to hold in this one's place, its bytes, and whether it lost text."""
        tools, tool_bytes = self._shared(step.tools)
        messages = step.messages
        message_bytes = _size_of(messages)
        if is_over := self.bytes + message_bytes + tool_bytes > limits.max_backlog_bytes:
            messages = _outline(step)
            message_bytes = len(messages) * 8 + _REQUEST_CHARACTERS
        self.bytes += message_bytes + tool_bytes
        return replace(step, messages=messages, tools=tools), message_bytes + tool_bytes, is_over

    def _shared(self, tools: tuple[Tool, ...]) -> tuple[tuple[Tool, ...], int]:
        """Frameworks build the same tools afresh for each call, and one copy will do."""
        key = tuple(tool.name for tool in tools)
        if (known := self._menus.get(key)) == tools:
            return known, 0
        if len(self._menus) >= _MAX_MENUS:
            self._menus.clear()
        self._menus[key] = tools
        schemas = sum(len(str(tool.parameters)) for tool in tools) * _SCHEMA_BYTES_PER_CHARACTER
        return tools, schemas + sum(_OBJECT_BYTES + len(tool.description) for tool in tools)


def _size_of(messages: tuple[Message, ...]) -> int:
    size = _OBJECT_BYTES * len(messages)
    for message in messages:
        size += message.content.__sizeof__()
        for call in message.tool_calls:
            size += _OBJECT_BYTES + call.arguments.__sizeof__()
    return size


def _outline(step: Step) -> tuple[Message, ...]:
    """The request in brief, and the roles of what followed, from which the step is counted."""
    request = Message("user", clip_middle(step.user_text, _REQUEST_CHARACTERS))
    return (request, *(_TEXTLESS[message.role] for message in step.turn))
