"""OpenAI's Responses: input and output items, a response, and a stream's events."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import (
    instructions_of,
    joined,
    joining_replies,
    read_built_in,
    read_call,
    read_role,
    read_text,
)
from runnerup.formats.reply import Reply
from runnerup.selection import Message

_LAST_EVENTS = ("response.completed", "response.incomplete")
_CALLS = ("function_call", "custom_tool_call")


def read_conversation(body: Mapping[str, Any]) -> tuple[Message, ...]:
    given = body.get("input")
    said = [Message("user", given)] if isinstance(given, str) else _read_items(items(given))
    if said and said[0].role == "tool":
        said.insert(0, Message("assistant"))  # The server holds the call that this answers.
    return (*instructions_of(body.get("instructions")), *said)


def _read_items(given: Iterable[object]) -> list[Message]:
    return joining_replies(filter(None, map(_read_item, given)))


def _read_item(item: object) -> Message | None:
    kind = get(item, "type") or "message"
    if kind == "message":
        role = get(item, "role")
        return Message(read_role(role), read_text(get(item, "content"))) if role else None
    call_id = get(item, "call_id")  # Only what the application has to run has one.
    if call_id and kind.endswith("_call_output"):
        return Message("tool", read_text(get(item, "output")), tool_call_id=str(call_id))
    if kind == "function_call" or (call_id and kind.endswith("_call")):
        call = read_call(item)
        named = call if call.name else replace(call, name=kind.removesuffix("_call"))
        return Message("assistant", tool_calls=(named,))
    return None


def read_reply(item: object, reply: Reply) -> None:
    kind = get(item, "type")
    if kind is None:
        if get(item, "status") in (None, "completed", "incomplete"):  # Not queued, nor failed.
            _read_response(item, reply)
    elif kind == "response.output_item.done":
        reply.held.append(get(item, "item"))
        _read_progress(get(item, "item"), reply)
    elif kind == "response.output_item.added":
        _read_progress(get(item, "item"), reply)
    elif kind == "response.output_text.delta":
        reply.must_complete = True
        reply.add_text(get(item, "delta") or "")
    elif kind in _LAST_EVENTS:
        _read_response(get(item, "response"), reply)
        reply.finished = True


def _read_progress(item: object, reply: Reply) -> None:
    """So that a mode need not wait for the last event, which replaces all of this."""
    reply.must_complete = True
    if message := _read_output(item, reply):
        reply.add_text(message.content)
        for call in message.tool_calls:
            reply.add_call(None, call.name, "{}", call.id)


def _read_output(item: object, reply: Reply) -> Message | None:
    if get(item, "type") in _CALLS:
        return Message("assistant", tool_calls=(read_call(item),))
    reply.add_built_in(read_built_in(item))
    return _read_item(item) if get(item, "role") == "assistant" else None


def _read_response(response: object, reply: Reply) -> None:
    output = get(response, "output")
    if output is not None or reply.held:
        # Some servers leave out of the last event the items that they have already sent.
        output = items(output) or reply.held
        parts = [_read_output(item, reply) for item in output]
        reply.replace(joined([part for part in parts if part]))
        blocks = (block for item in output for block in items(get(item, "content")))
        reply.is_declined |= any(get(block, "type") == "refusal" for block in blocks)
        reply.id = get(response, "id", "response_id") or ""
        cause = get(get(response, "incomplete_details"), "reason")
        reply.set_stop_reason(cause or get(response, "status"))
        reply.set_usage(get(response, "usage"))
