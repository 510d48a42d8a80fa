"""OpenAI's Chat Completions: a request's conversation, a completion, and a stream's chunks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import read_call, read_messages, read_text
from runnerup.formats.reply import Reply
from runnerup.selection import Message


def read_conversation(body: Mapping[str, Any]) -> tuple[Message, ...]:
    return read_messages(items(body.get("messages")))


def read_reply(item: object, reply: Reply) -> None:
    """Of several alternative choices, the first."""
    reply.set_usage(get(item, "usage"))
    for choice in items(get(item, "choices")):
        # OpenRouter reports a failure that comes after its status line as a finish reason.
        if get(choice, "index") or get(choice, "finish_reason") == "error":
            continue
        if (delta := get(choice, "delta")) is not None:
            _read_delta(delta, reply)
        elif (message := get(choice, "message")) is not None:
            calls = tuple(map(read_call, items(get(message, "tool_calls"))))
            reply.replace(Message("assistant", read_text(get(message, "content")), calls))
        if get(choice, "finish_reason"):
            reply.complete = True


def _read_delta(delta: object, reply: Reply) -> None:
    reply.add_text(read_text(get(delta, "content")))
    for piece in items(get(delta, "tool_calls")):
        function = get(piece, "function", "custom")
        name, arguments = get(function, "name"), get(function, "arguments", "input")
        reply.add_call(get(piece, "index") or 0, name, arguments, get(piece, "id"))


class FinishReasonFixer:
    """A call forced by name ends with "stop", where the host's loop waits for "tool_calls"."""

    def __init__(self) -> None:
        self._calling: set[object] = set()

    def __call__(self, item: object) -> None:
        for choice in items(get(item, "choices")):
            index = get(choice, "index")
            if get(get(choice, "delta", "message"), "tool_calls"):
                self._calling.add(index)
            if index in self._calling and get(choice, "finish_reason") == "stop":
                if isinstance(choice, dict):
                    choice["finish_reason"] = "tool_calls"
                else:
                    choice.finish_reason = "tool_calls"
