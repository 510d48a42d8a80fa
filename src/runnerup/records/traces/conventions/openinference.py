"""OpenInference's LLM spans."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import arguments_of, get, items
from runnerup.formats.messages import read_role
from runnerup.records.traces.conventions import payloads
from runnerup.records.traces.conventions.calls import (
    REDACTED,
    ChatCall,
    Skip,
    chat_call,
    offer_of,
    reply_of,
    with_whole_replies,
)
from runnerup.records.traces.conventions.flattened import listed, may_be_partial
from runnerup.records.traces.spans import MALFORMED, Span, decoded
from runnerup.selection import Message, ToolCall
from runnerup.telemetry import names

_TOOLS = "llm.tools"


def read_call(span: Span) -> ChatCall | Skip | None:
    attributes = span.attributes
    if not _is_llm_span(attributes):
        return None
    parameters = decoded(attributes.get("llm.invocation_parameters"))
    model = get(attributes, "llm.request.model_name") or get(parameters, "model")
    model = model or attributes.get("llm.model_name")
    tools = [fields.get("tool.json_schema") for fields in listed(attributes, _TOOLS)]
    declared = items(get(parameters, "tools"))
    if may_be_partial(span, _TOOLS, len(tools), is_whole=_has_both_ends(attributes)):
        return _from_payloads(attributes, parameters, model) or Skip.ATTRIBUTES_DROPPED
    messages = with_whole_replies(list(map(_message, listed(attributes, "llm.input_messages"))))
    # What the user has masked is not dug out of another attribute.
    is_masked = not (tools or declared) and attributes.get(names.INPUT_VALUE) == REDACTED
    if not messages or is_masked:
        return Skip.CONTENT_HIDDEN
    outputs = list(map(_message, listed(attributes, "llm.output_messages")))
    offer = offer_of(declared if len(declared) > len(tools) else tools)
    reply = reply_of(outputs, attributes.get("llm.finish_reason"), get(parameters, "n"))
    reply = reply or _reply_in_payload(attributes)
    return chat_call(messages, offer, reply, model, parameters)


def _has_both_ends(attributes: dict[str, Any]) -> bool:
    """The kind and the first message are set early. Token counts and the reply come last."""
    return (
        attributes.get(names.SPAN_KIND) == "LLM"
        and "llm.input_messages.0.message.role" in attributes
        and any(key.startswith("llm.token_count.") for key in attributes)
        and any(
            message.content or message.tool_calls
            for message in map(_message, listed(attributes, "llm.output_messages"))
        )
    )


def _is_llm_span(attributes: dict[str, Any]) -> bool:
    kind = attributes.get(names.SPAN_KIND)
    if kind in (None, "UNKNOWN"):  # The kind may be among the attributes that were dropped.
        return any(key.startswith(("llm.input_messages.", f"{_TOOLS}.")) for key in attributes)
    return bool(kind == "LLM")


def _message(fields: dict[str, Any]) -> Message:
    parts = listed(fields, "message.contents")
    texts = [fields.get("message.content")] + [
        part.get("message_content.text")
        for part in parts
        if part.get("message_content.type") in (None, "text")
    ]
    calls = listed(fields, "message.tool_calls") or parts
    return Message(
        read_role(fields.get("message.role", "")),
        "\n".join(dict.fromkeys(str(text) for text in texts if text)),
        tuple(
            ToolCall(
                str(name),
                arguments_of(call.get("tool_call.function.arguments")),
                str(call.get("tool_call.id") or ""),
            )
            for call in calls
            if (name := call.get("tool_call.function.name"))
        ),
        str(fields.get("message.tool_call_id") or ""),
    )


def _from_payloads(
    attributes: dict[str, Any], parameters: object, model: object
) -> ChatCall | Skip | None:
    """`input.value` is one attribute, so it is whole if it is there."""
    request = decoded(attributes.get(names.INPUT_VALUE))
    if not isinstance(request, dict):
        return None
    request = (parameters if isinstance(parameters, dict) else {}) | request
    try:
        messages = payloads.read_conversation(request)
    except MALFORMED:
        return None
    reply = _reply_in_payload(attributes)
    offer = offer_of(payloads.tools_in(request))
    return chat_call(messages, offer, reply, model, request) if messages and offer.tools else None


def _reply_in_payload(attributes: dict[str, Any]) -> Message | None:
    try:
        return payloads.read_reply(attributes.get(names.OUTPUT_VALUE))
    except MALFORMED:
        return None
