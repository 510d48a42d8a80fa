"""Bedrock's Converse: a request's conversation, a response, and a stream's events."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from runnerup.formats.fields import arguments_of, get, items
from runnerup.formats.messages import instructions_of, read_role, results_with
from runnerup.formats.reply import Reply
from runnerup.selection import Message, ToolCall

# Otherwise the reply was filtered or is malformed. It shows no choice, and must not be redone:
# a forced call would get around the guardrail that stopped it.
_NORMAL_ENDS = ("end_turn", "tool_use", "max_tokens", "stop_sequence")
# In Anthropic's spelling, whose input tokens also leave the cached ones out.
_USAGE = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheWriteInputTokens",
}


def read_conversation(body: Mapping[str, Any]) -> tuple[Message, ...]:
    said = (read for message in items(body.get("messages")) for read in _read(message))
    return (*instructions_of(_text_of(body.get("system"))), *said)


def _blocks(message: object, kind: str) -> list[Any]:
    return [found for block in items(get(message, "content")) if (found := get(block, kind))]


def _read(message: object) -> list[Message]:
    if get(message, "role") == "user" and (results := _blocks(message, "toolResult")):
        texts = [(_text_of(get(r, "content")), get(r, "toolUseId")) for r in results]
        is_denied = any(get(result, "status") == "error" for result in results)
        return results_with(_text_of(get(message, "content")), texts, is_denied=is_denied)
    return [_read_said(message)]


def _read_said(message: object) -> Message:
    """A reply that used a built-in tool holds that tool's result too."""
    calls = tuple(
        ToolCall(
            get(use, "name") or "", arguments_of(get(use, "input")), get(use, "toolUseId") or ""
        )
        for use in _blocks(message, "toolUse")
    )
    return Message(read_role(get(message, "role")), _text_of(get(message, "content")), calls)


def _text_of(blocks: object) -> str:
    return "\n".join(filter(None, map(_text_in, items(blocks))))


def _text_in(block: object) -> str | None:
    if (value := get(block, "json")) is not None:
        return arguments_of(value)
    if cited := get(block, "citationsContent"):
        return _text_of(get(cited, "content"))
    text = get(get(get(block, "guardContent"), "text") or block, "text")
    return text if isinstance(text, str) else None


def read_reply(item: object, reply: Reply) -> None:
    reply.must_complete = True
    if event := get(item, "contentBlockDelta"):
        delta = get(event, "delta")
        reply.add_text(get(delta, "text") or "")
        if use := get(delta, "toolUse"):
            reply.add_call(get(event, "contentBlockIndex"), None, get(use, "input"), None)
    elif event := get(item, "contentBlockStart"):
        if use := get(get(event, "start"), "toolUse"):
            index = get(event, "contentBlockIndex")
            reply.add_call(index, get(use, "name"), None, get(use, "toolUseId"))
    elif message := get(get(item, "output"), "message"):
        reply.replace(_read_said(message))
    if (reason := get(get(item, "messageStop") or item, "stopReason")) in _NORMAL_ENDS:
        reply.set_stop_reason(reason)
        reply.complete = True
    if usage := get(get(item, "metadata") or item, "usage"):
        reply.set_usage({name: get(usage, field) for name, field in _USAGE.items()})
