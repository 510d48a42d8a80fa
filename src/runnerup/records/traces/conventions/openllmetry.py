"""OpenLLMetry's older form, with `gen_ai.prompt.N`. Its newer versions write GenAI spans."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import get, items
from runnerup.records.traces.conventions.calls import (
    ChatCall,
    Skip,
    chat_call,
    offer_of,
    reply_of,
    whole_json,
    with_whole_replies,
)
from runnerup.records.traces.conventions.flattened import listed, may_be_partial
from runnerup.records.traces.conventions.payloads import read_messages
from runnerup.records.traces.spans import Span, decoded
from runnerup.selection import Message

_TOOLS, _REPLIES = "llm.request.functions", "gen_ai.completion"
_BLOCKS = ("text", "input_text", "output_text", "image", "image_url", "tool_use", "tool_result")


def read_call(span: Span) -> ChatCall | Skip | None:
    attributes = span.attributes
    if attributes.get("llm.request.type") not in ("chat", "completion") and not any(
        key.startswith(("gen_ai.prompt.", f"{_TOOLS}.")) for key in attributes
    ):
        return None
    functions = listed(attributes, _TOOLS)
    # The first of these is set at the start, and the reply after the request's lists.
    has_both_ends = "llm.request.type" in attributes and any(
        get(output, "content", "tool_calls.0.name") for output in listed(attributes, _REPLIES)
    )
    if may_be_partial(span, _TOOLS, len(functions), is_whole=has_both_ends):
        return Skip.ATTRIBUTES_DROPPED
    prompts = listed(attributes, "gen_ai.prompt")
    if functions and prompts and _leaves_results_out(span, prompts):
        return Skip.HISTORY_MISSING
    outputs = [{**output, "role": "assistant"} for output in listed(attributes, _REPLIES)]
    return chat_call(
        with_whole_replies([message for fields in prompts for message in _messages(fields)]),
        offer_of([_definition(fields) for fields in functions]),
        reply_of(
            [message for fields in outputs for message in _messages(fields)],
            attributes.get("gen_ai.completion.0.finish_reason"),
        ),
        get(attributes, "gen_ai.request.model", "gen_ai.response.model"),
    )


def _leaves_results_out(span: Span, prompts: list[dict[str, Any]]) -> bool:
    """opentelemetry-instrumentation-openai 0.50 does, so every step looks like a first one."""
    is_responses = span.name == "openai.response" and "llm.request.type" not in span.attributes
    return is_responses and not any(prompt.get("role") == "tool" for prompt in prompts)


def _definition(fields: dict[str, Any]) -> dict[str, Any]:
    schema = whole_json(get(fields, "parameters", "input_schema", "arguments"))
    return {
        "name": fields.get("name"),
        "description": fields.get("description"),
        "parameters": schema,
    }


def _messages(fields: dict[str, Any]) -> list[Message]:
    content = fields.get("content")
    blocks = decoded(content)
    # Content blocks are written as JSON, where a tool's result may be JSON of its own.
    if any(get(block, "type") in _BLOCKS for block in items(blocks)):
        content = blocks
    calls = listed(fields, "tool_calls")
    if name := fields.get("function_call.name"):
        calls = [{"name": name, "arguments": fields.get("function_call.arguments")}]
    return read_messages([{"role": "user", **fields, "content": content, "tool_calls": calls}])
