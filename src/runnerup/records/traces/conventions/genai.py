"""OpenTelemetry's GenAI spans, whose messages and tools are each one JSON attribute."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import instructions_of
from runnerup.records.traces.conventions import payloads, pydantic_ai
from runnerup.records.traces.conventions.calls import (
    ChatCall,
    CutShort,
    Skip,
    chat_call,
    missing,
    offer_of,
    whole_json,
)
from runnerup.records.traces.spans import MALFORMED, Span, decoded
from runnerup.selection import Message, Tool

TOOLS = "gen_ai.tool.definitions"
OPERATION = "gen_ai.operation.name"
CHAT_OPERATIONS = ("chat", "generate_content")
_INPUT = "gen_ai.input.messages"


def read_call(span: Span) -> ChatCall | Skip | None:
    attributes = span.attributes
    operation = attributes.get(OPERATION)
    if operation not in CHAT_OPERATIONS and (operation or _INPUT not in attributes):
        return None
    if not attributes.get(_INPUT):
        return missing(span, Skip.CONTENT_HIDDEN)
    messages = payloads.read_messages(items(whole_json(attributes[_INPUT])))
    return call_of(span, messages, _reply(attributes))


def call_of(span: Span, messages: Sequence[Message], reply: Message | None) -> ChatCall | Skip:
    attributes = span.attributes
    tools = attributes.get(TOOLS) or pydantic_ai.definitions(span)
    if not tools and span.dropped:
        return Skip.ATTRIBUTES_DROPPED
    return chat_call(
        [*instructions(attributes), *messages],
        offer_of(tools),
        reply,
        get(attributes, "gen_ai.request.model", "gen_ai.response.model"),
        {"previous_response_id": attributes.get("gen_ai.request.previous_response.id")},
    )


def _reply(attributes: dict[str, Any]) -> Message | None:
    outputs = items(decoded(attributes.get("gen_ai.output.messages")))
    reasons = [get(output, "finish_reason") for output in outputs]
    reasons += items(decoded(attributes.get("gen_ai.response.finish_reasons")))
    is_one_choice = str(attributes.get("gen_ai.request.choice.count") or 1) == "1"
    return payloads.read_outputs(
        [{"role": "assistant"} | output for output in (outputs if is_one_choice else outputs[:1])],
        next(filter(None, reasons), None),
    )


def instructions(attributes: dict[str, Any]) -> tuple[Message, ...]:
    given = attributes.get("gen_ai.system_instructions")
    return instructions_of(payloads.text_of_parts(decoded(given)) or decoded(given))


def tools_within(span: Span) -> tuple[Tool, ...] | None:
    """What is offered to the chat calls below this span. `None` if that is for its parent to say.

    Strands lists an agent's tools on the agent's span, and by default only their names.
    """
    attributes = span.attributes
    if attributes.get(OPERATION) == "invoke_agent":
        named = items(decoded(attributes.get("gen_ai.agent.tools")))
        with suppress(CutShort, *MALFORMED):
            return offer_of(attributes.get(TOOLS) or [{"name": name} for name in named]).tools
    return () if attributes.get(OPERATION) in ("invoke_agent", "execute_tool") else None
