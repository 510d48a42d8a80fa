"""The `call_llm` spans of Google's Agent Development Kit, with the request in Gemini's format."""

from __future__ import annotations

from runnerup.formats.fields import get
from runnerup.records.traces.conventions import payloads
from runnerup.records.traces.conventions.calls import (
    ChatCall,
    Skip,
    chat_call,
    offer_of,
    whole_json,
)
from runnerup.records.traces.spans import Span, decoded

_PREFIX = "gcp.vertex.agent."


def read_call(span: Span) -> ChatCall | Skip | None:
    attributes = span.attributes
    # A tool's span has an empty request too.
    if f"{_PREFIX}llm_request" not in attributes or f"{_PREFIX}tool_call_args" in attributes:
        return None
    if not (request := whole_json(attributes[f"{_PREFIX}llm_request"])):
        return Skip.CONTENT_HIDDEN
    response = decoded(attributes.get(f"{_PREFIX}llm_response"))
    content = get(response, "content")
    return chat_call(
        payloads.read_conversation(request),
        offer_of(payloads.tools_in(request)),
        payloads.read_outputs([content] if content else [], get(response, "finish_reason")),
        attributes.get("gen_ai.request.model"),
        request,
    )
