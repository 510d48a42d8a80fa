"""OpenTelemetry's GenAI spans, whose messages and tools are each one JSON attribute."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import instructions_of
from runnerup.records.traces.conventions import payloads, pydantic_ai
from runnerup.records.traces.conventions.calls import (
    ChatCall,
    Skip,
    chat_call,
    missing,
    offer_of,
    reply_of,
    whole_json,
)
from runnerup.records.traces.spans import Span, decoded
from runnerup.selection import Message

TOOLS = "gen_ai.tool.definitions"
_INPUT = "gen_ai.input.messages"


def read_call(span: Span) -> ChatCall | Skip | None:
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name")
    if operation not in ("chat", "generate_content") and (operation or _INPUT not in attributes):
        return None
    if not attributes.get(_INPUT):
        return missing(span, Skip.CONTENT_HIDDEN)
    if not (tools := attributes.get(TOOLS) or pydantic_ai.definitions(span)):
        return missing(span, Skip.NO_TOOLS)
    messages = [
        *instructions(attributes),
        *payloads.read_messages(items(whole_json(attributes[_INPUT]))),
    ]
    return chat_call(
        messages,
        offer_of(tools),
        _reply(attributes),
        get(attributes, "gen_ai.request.model", "gen_ai.response.model"),
    )


def _reply(attributes: dict[str, Any]) -> Message | None:
    outputs = items(decoded(attributes.get("gen_ai.output.messages")))
    reasons = [get(output, "finish_reason") for output in outputs]
    reasons += items(decoded(attributes.get("gen_ai.response.finish_reasons")))
    return reply_of(
        [m for output in outputs for m in payloads.read_messages([{"role": "assistant"} | output])],
        next(filter(None, reasons), None),
        attributes.get("gen_ai.request.choice.count"),
    )


def instructions(attributes: dict[str, Any]) -> tuple[Message, ...]:
    given = attributes.get("gen_ai.system_instructions")
    return instructions_of(payloads.text_of_parts(decoded(given)) or decoded(given))
