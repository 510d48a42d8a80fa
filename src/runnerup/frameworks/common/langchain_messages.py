"""LangChain's messages, results, chunks and events."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import (
    joined,
    qualified,
    read_built_in,
    read_call,
    read_message,
    read_role,
    read_text,
)
from runnerup.formats.reply import Reply
from runnerup.runtime.adapter import Call
from runnerup.selection import Message

_ROLES = {"AIMessageChunk": "ai", "SystemMessageChunk": "system", "ToolMessageChunk": "tool"}
_CALLS = ("tool_calls", "invalid_tool_calls", "tool_call_chunks")
_STOP_REASONS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")


def read_messages(messages: Iterable[Any]) -> tuple[Message, ...]:
    read: list[Message] = []
    for message in messages:
        fields = getattr(message, "__dict__", {})  # A missing attribute is slow on pydantic.
        kind = fields.get("role") or fields.get("type", "")
        calls = (*fields.get("tool_calls", ()), *fields.get("invalid_tool_calls", ()))
        role, content = _ROLES.get(kind, kind), fields.get("content")
        call_id = fields.get("tool_call_id") or ""
        if type(content) is str:  # With no blocks to look through, this way is much quicker.
            made = tuple(map(read_call, calls)) if calls else ()
            read.append(Message(read_role(role), content, made, str(call_id)))
        else:
            read += read_message(role, content, calls, call_id)
            if calls and (namespaces := _namespaces(content)):
                made = tuple(
                    replace(c, name=qualified(c.name, namespaces.get(c.id)))
                    for c in read[-1].tool_calls
                )
                read[-1] = replace(read[-1], tool_calls=made)
    return tuple(read)


def _namespaces(content: object) -> dict[str, str]:
    """By call id. Only the content blocks keep them."""
    return {
        get(block, "call_id", "id"): namespace
        for block in items(content)
        if (namespace := get(block, "namespace") or get(get(block, "extras"), "namespace"))
    }


def read_result(call: Call, result: Any, reply: Reply) -> None:
    generations = result.generations
    if generations and isinstance(generations[0], list):
        generations = generations[0]
    if generations := generations[:1] if reply.has_alternatives else generations:
        reply.replace(joined(read_messages(generation.message for generation in generations)))
        reply.set_usage(vars(generations[0].message).get("usage_metadata"))
    for generation in generations:
        _read_extras(generation.message, reply)
        _read_metadata(generation.generation_info, reply)


def _read_extras(message: Any, reply: Reply) -> None:
    """What a message or chunk holds besides its text and the calls to the application's tools."""
    fields = vars(message)
    outputs = get(fields.get("additional_kwargs"), "tool_outputs")  # With `output_version="v0"`.
    for block in (*items(fields.get("content")), *items(outputs)):
        _read_block(block, reply)
    _read_metadata(fields.get("response_metadata"), reply)


def _read_block(block: object, reply: Reply) -> None:
    reply.add_built_in(read_built_in(get(block, "value") or block))


def _read_metadata(metadata: Any, reply: Reply) -> None:
    if metadata:
        reply.id = metadata.get("id") or reply.id
        reply.set_stop_reason(get(metadata, *_STOP_REASONS))
        reply.hides_a_call |= bool(get(metadata.get("grounding_metadata"), "web_search_queries"))


def read_chunk(call: Call, chunk: Any, reply: Reply) -> None:
    reply.add_text(read_text(chunk.content))
    _read_extras(chunk, reply)
    reply.add_usage(vars(chunk).get("usage_metadata"))
    if pieces := vars(chunk).get("tool_call_chunks"):
        namespaces = _namespaces(chunk.content)
        for piece in pieces:
            name = qualified(piece.get("name") or "", namespaces.get(piece.get("id")))
            reply.add_call(piece.get("index"), name, piece["args"], piece.get("id"))
    else:  # A model that cannot stream yields one whole message.
        for whole in read_messages([chunk])[0].tool_calls:
            reply.add_call(None, whole.name, whole.arguments, whole.id)


def read_event(call: Call, event: Any, reply: Reply) -> None:
    if event["event"] == "message-finish":
        _read_metadata(event.get("metadata"), reply)
        reply.set_usage(event.get("usage"))
        reply.finished = True  # The sync consumer stops here, without exhausting the iterator.
    elif event["event"] == "content-block-finish":
        block = event["content"]
        reply.add_text(read_text([block]))
        if block.get("type") in ("tool_call", "invalid_tool_call"):
            whole = read_call(block)
            name = qualified(whole.name, _namespaces([block]).get(whole.id))
            reply.add_call(None, name, whole.arguments, whole.id)
        else:
            _read_block(block, reply)


class FinishReasonFixer:
    """OpenAI ends a call forced by name with "stop", where a host may test for "tool_calls"."""

    def __init__(self) -> None:
        self._calling = False

    def __call__(self, item: Any) -> None:
        if isinstance(item, dict):
            return  # An event, from which LangChain has already built its message.
        if (prompts := vars(item).get("generations")) is None:
            self._fix(item, item.response_metadata)
            return
        for generation in prompts[0]:
            self._calling = False
            message = generation.message
            self._fix(message, message.response_metadata, generation.generation_info)

    def _fix(self, message: Any, *records: Any) -> None:
        self._calling |= any(map(vars(message).get, _CALLS))
        for record in records:
            if self._calling and get(record, "finish_reason") == "stop":
                record["finish_reason"] = "tool_calls"
