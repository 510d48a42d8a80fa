"""The GenAI conventions' older form, which Strands writes: an event for each message."""

from __future__ import annotations

import re
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.records.traces.conventions import genai, payloads
from runnerup.records.traces.conventions.calls import ChatCall, CutShort, Skip
from runnerup.records.traces.spans import Span, decoded

_MESSAGE = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_BLOCK_KEYS = ("text", "toolUse", "toolResult", "image", "document", "reasoningContent")
_OPENS_BLOCKS = re.compile(rf'\[\{{"({"|".join(_BLOCK_KEYS)})":')


def read_call(span: Span) -> ChatCall | Skip | None:
    if span.attributes.get(genai.OPERATION) not in genai.CHAT_OPERATIONS:
        return None
    said = [
        _message(role[1], event.attributes)
        for event in span.events
        if (role := _MESSAGE.fullmatch(event.name))
    ]
    if not said:
        return None
    choices = [event.attributes for event in span.events if event.name == "gen_ai.choice"][:1]
    reply = payloads.read_outputs(
        [_choice(choice.get("message")) for choice in choices],
        choices and choices[0].get("finish_reason"),
    )
    return genai.call_of(span, payloads.read_messages(said), reply)


def _choice(message: object) -> dict[str, Any]:
    fields = decoded(message)
    is_message = isinstance(fields, dict) and get(fields, "content", "tool_calls") is not None
    return _message("assistant", fields if is_message else {"content": message})


def _message(role: str, fields: dict[str, Any]) -> dict[str, Any]:
    content = fields.get("content")
    if any(get(block, *_BLOCK_KEYS) is not None for block in items(decoded(content))):
        # Bedrock's blocks, in which results come in the user's name.
        return {"role": "user" if role == "tool" else role, "content": decoded(content)}
    if isinstance(content, str) and _OPENS_BLOCKS.match(content):
        raise CutShort
    calls = decoded(fields.get("tool_calls"))
    return {"role": role, "content": content, "tool_calls": calls, "tool_call_id": fields.get("id")}
