"""OpenAI's Chat Completions: a request's conversation, a completion, and a stream's chunks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import joined, read_call, read_messages, read_text, write_message
from runnerup.formats.reply import Reply
from runnerup.formats.smolagents import restore_calls
from runnerup.formats.streamed_calls import LATEST
from runnerup.formats.tools import write_tool
from runnerup.selection import Message, Step


def read_conversation(body: Mapping[str, Any]) -> tuple[Message, ...]:
    return restore_calls(read_messages(items(body.get("messages"))))


def write_step(step: Step) -> dict[str, Any]:
    return {
        "messages": list(map(write_message, step.messages)),
        "tools": list(map(write_tool, step.tools)),
        **({"tool_choice": "required"} if step.tool_required else {}),
    }


def read_reply(item: object, reply: Reply) -> None:
    """Some gateways split one reply into several choices: its text, and then each call."""
    reply.set_usage(get(item, "usage"))
    parts = []
    for choice in items(get(item, "choices")):
        position = get(choice, "index") or 0
        if position and reply.has_alternatives:
            continue
        if (delta := get(choice, "delta")) is not None:
            _read_delta(delta, position, reply)
        elif (message := get(choice, "message")) is not None:
            calls = tuple(map(read_call, items(get(message, "tool_calls"))))
            parts.append(Message("assistant", read_text(get(message, "content")), calls))
            reply.hides_a_call |= _has_searched(message)
            reply.is_declined |= bool(get(message, "refusal"))
        if reason := get(choice, "finish_reason"):
            reply.set_stop_reason(reason)
            native = get(choice, "provider_specific_fields") or choice  # litellm's, OpenRouter's
            reply.set_native_stop_reason(get(native, "native_finish_reason"))
            reply.complete = True
    if parts:
        reply.replace(parts[0] if reply.has_alternatives else joined(parts))


def _has_searched(message: object) -> bool:
    """This format lists no call to the provider's own search, and only cites its results."""
    return any(get(note, "type") == "url_citation" for note in items(get(message, "annotations")))


def _read_delta(delta: object, position: int, reply: Reply) -> None:
    if text := get(delta, "content"):
        reply.add_text(read_text(text))
    elif get(delta, "refusal"):
        reply.is_declined = True
    for piece in items(get(delta, "tool_calls")):
        function, index = get(piece, "function", "custom"), get(piece, "index")
        name, arguments = get(function, "name"), get(function, "arguments", "input")
        key = LATEST if index is None else (position, index)
        reply.add_call(key, name, arguments, get(piece, "id"))
    # A missing attribute is slow on pydantic, and this runs for every chunk.
    fields = delta if type(delta) is dict else getattr(delta, "__pydantic_extra__", None)
    if fields and "annotations" in fields:
        reply.hides_a_call |= _has_searched(fields)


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
