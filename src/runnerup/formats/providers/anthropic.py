"""Anthropic's Messages: a request's conversation, a message, and a stream's events."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from runnerup.formats.fields import get, items, parsed
from runnerup.formats.messages import instructions_of, read_built_in, read_message, read_messages
from runnerup.formats.reply import Reply
from runnerup.selection import Message, Step


def read_conversation(body: Mapping[str, Any]) -> tuple[Message, ...]:
    said = read_messages(items(body.get("messages")))
    if said and said[0].role == "tool" and body.get("thread"):
        said = (Message("assistant"), *said)  # The server holds the call that this answers.
    return (*instructions_of(body.get("system")), *said)


def write_step(step: Step) -> dict[str, Any]:
    said = (message for message in step.messages if message.role != "system")
    turns = groupby(said, lambda message: "assistant" if message.role == "assistant" else "user")
    system = "\n\n".join(message.content for message in step.messages if message.role == "system")
    return {
        **({"system": system} if system else {}),
        "messages": [
            {"role": role, "content": [block for message in turn for block in _blocks(message)]}
            for role, turn in turns
        ],
        "tools": [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in step.tools
        ],
        **({"tool_choice": {"type": "any"}} if step.tool_required else {}),
    }


def _blocks(message: Message) -> Iterator[dict[str, Any]]:
    text = message.content
    if message.role == "tool":
        yield {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": text}
    elif text.strip():
        yield {"type": "text", "text": text}
    for call in message.tool_calls:
        given = parsed(call.arguments)
        arguments = given if isinstance(given, dict) else {}
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def read_reply(item: object, reply: Reply) -> None:
    match get(item, "type"):
        case "content_block_delta":
            delta = get(item, "delta")
            if get(delta, "type") == "text_delta":
                reply.add_text(get(delta, "text") or "")
            elif get(delta, "type") == "input_json_delta":
                reply.add_call(get(item, "index"), None, get(delta, "partial_json"), None)
        case "content_block_start":
            block = get(item, "content_block")
            if get(block, "type") == "tool_use":
                reply.add_call(get(item, "index"), get(block, "name"), None, get(block, "id"))
            elif get(block, "type") == "text":
                reply.add_text(get(block, "text") or "")
            else:
                reply.add_built_in(read_built_in(block))
        case "message_start":
            reply.must_complete = True
            reply.id = get(get(item, "message"), "id") or ""
            reply.set_usage(get(get(item, "message"), "usage"))
        case "message_delta":
            reply.set_usage(get(item, "usage"))
            reply.set_stop_reason(get(get(item, "delta"), "stop_reason"))
            reply.complete = True
        case "message_stop":
            reply.finished = True
        case "message":
            reply.replace(read_message("assistant", get(item, "content"))[0])
            for block in items(get(item, "content")):
                reply.add_built_in(read_built_in(block))
            reply.id = get(item, "id") or ""
            reply.set_stop_reason(get(item, "stop_reason"))
            reply.set_usage(get(item, "usage"))
