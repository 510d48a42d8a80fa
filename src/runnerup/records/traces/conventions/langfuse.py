"""Langfuse's generations, from its own SDK or made by its server out of another convention."""

from __future__ import annotations

from runnerup.formats.fields import get, items
from runnerup.records.traces.conventions import genai, payloads, pydantic_ai
from runnerup.records.traces.conventions.calls import (
    ChatCall,
    Skip,
    chat_call,
    offer_of,
    whole_json,
)
from runnerup.records.traces.spans import Span, decoded
from runnerup.selection import Message


def read_call(span: Span) -> ChatCall | Skip | None:
    attributes = span.attributes
    if attributes.get("langfuse.observation.type") != "generation":
        return None
    request = whole_json(attributes.get("langfuse.observation.input"))
    if isinstance(request, str):
        return Skip.MALFORMED
    if not isinstance(request, dict):
        request = {
            "messages": [item for item in items(request) if not _is_definition(item)],
            "tools": [item["content"] for item in items(request) if _is_definition(item)],
        }
    elif "role" in request:
        request = {"messages": [request]}
    if isinstance(given := decoded(attributes.get("langfuse.observation.model.parameters")), dict):
        # For Vercel's AI SDK, `system` names the provider.
        request = {
            key: value for key, value in given.items() if key not in ("tools", "system")
        } | request
    return chat_call(
        [*genai.instructions(attributes), *payloads.read_conversation(request)],
        offer_of(payloads.tools_in(request) or _tools_beside(span)),
        _reply(decoded(attributes.get("langfuse.observation.output"))),
        attributes.get("langfuse.observation.model.name"),
        request,
    )


def _is_definition(message: object) -> bool:
    """Langfuse's LangChain handler lists the tools as messages, after the real ones."""
    content = get(message, "content")
    return (
        get(message, "role") == "tool"
        and not get(message, "tool_call_id")
        and isinstance(content, dict)
        and bool(get(content, "function", "name", "type"))
    )


def _tools_beside(span: Span) -> object:
    """The server moves the messages out of a span's attributes, and leaves the tools there."""
    listed = get(span.attributes, genai.TOOLS, "langfuse.observation.metadata.tools")
    return listed or pydantic_ai.definitions(span)


def _reply(output: object) -> Message | None:
    if isinstance(output, str):  # The text of a reply that called nothing.
        return None if output.startswith(("{", "[")) else Message("assistant", output)
    if items(output) and all(get(call, "toolName") for call in items(output)):
        calls = [{**call, "type": "tool-call"} for call in items(output)]
        return payloads.read_reply({"role": "assistant", "parts": calls})
    return payloads.read_reply(output)
