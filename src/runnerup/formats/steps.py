"""A step that a person wrote down, as messages and tools in OpenAI's format."""

from __future__ import annotations

from runnerup.formats.fields import get, items
from runnerup.formats.messages import read_messages
from runnerup.formats.tools import read_tools
from runnerup.selection import Step, UsageError


def read_step(messages: object, tools: object) -> Step:
    listed = items(messages)
    if not listed or not all(isinstance(get(message, "role"), str) for message in listed):
        raise UsageError('`messages` must be a list such as [{"role": "user", "content": "Hello"}]')
    offered = read_tools(tools).tools
    if not offered:
        raise UsageError(
            '`tools` must be a list such as [{"type": "function", "function": {"name": "search"}}]'
        )
    return Step(read_messages(listed), offered)
