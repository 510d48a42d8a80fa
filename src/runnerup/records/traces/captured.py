"""The text that a span captured, parsed no further than is needed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import read_messages, read_text
from runnerup.formats.tools import read_tools
from runnerup.records.traces.spans import decoded
from runnerup.selection import Message, Tool

_MESSAGES_FIRST, _TOOLS_LAST = '{"messages": ', '], "tools": '
_decode_at = json.JSONDecoder().raw_decode


def messages_in(request: object) -> Sequence[Any]:
    if isinstance(request, str) and request.startswith(_MESSAGES_FIRST):
        try:  # The tools are most of the text, and need not be parsed.
            return items(_decode_at(request, len(_MESSAGES_FIRST))[0])
        except ValueError:
            return ()
    return items(get(decoded(request), "messages"))


def tools_in(request: object) -> tuple[Tool, ...]:
    """Step after step offers the same tools, so their text is parsed once."""
    ending = request.rpartition(_TOOLS_LAST)[2] if isinstance(request, str) else ""
    return _tools_listed(ending[:-1]) or read_tools(get(decoded(request), "tools")).tools


def options_in(request: object) -> list[str]:
    """A decision that failed has no options of its own, but a label may still name a tool."""
    listed = (name for name in items(get(decoded(request), "options")) if isinstance(name, str))
    return [tool.name for tool in tools_in(request)] or list(listed)


def reply_in(output: object) -> Message | None:
    reply = get(decoded(output), "reply")
    return read_messages([reply])[0] if reply else None


def user_text(messages: Sequence[Any]) -> str:
    for message in reversed(messages):
        if isinstance(message, dict) and message.get("role") == "user":
            return read_text(message.get("content"))
    return ""


@lru_cache(maxsize=32)
def _tools_listed(text: str) -> tuple[Tool, ...]:
    return read_tools(decoded(text)).tools
