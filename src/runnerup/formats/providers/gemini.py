"""Gemini's `generateContent` as JSON: a request's conversation, a response, and a stream's chunks.

The API takes each field in camel case or in snake case.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from runnerup.formats.fields import arguments_of, get, items
from runnerup.formats.messages import (
    instructions_of,
    joining_replies,
    read_call,
    read_role,
    results_with,
)
from runnerup.formats.reply import Reply
from runnerup.selection import Message, Role, ToolCall

# Otherwise the reply was filtered, is malformed or is to be continued: it shows no choice.
_NORMAL_ENDS = ("STOP", "MAX_TOKENS")
_USAGE = {
    "input_tokens": ("promptTokenCount",),
    "output_tokens": ("candidatesTokenCount", "thoughtsTokenCount"),
    "cached_tokens": ("cachedContentTokenCount",),
}


def read_conversation(body: Mapping[str, Any]) -> tuple[Message, ...]:
    instructions = _text_of(get(body, "systemInstruction", "system_instruction"))
    said: list[Message] = []
    # The SDK's chats keep each chunk of a streamed reply as a content of its own.
    for _, contents in groupby(items(body.get("contents")), lambda content: get(content, "role")):
        said += joining_replies(message for content in contents for message in _read(content))
    return (*instructions_of(instructions), *said)


def _read(content: object) -> list[Message]:
    results = [
        (arguments_of(get(result, "response")), get(result, "id"))
        for part in items(get(content, "parts"))
        if (result := get(part, "functionResponse", "function_response"))
    ]
    if results:
        return results_with(_text_of(content), results)
    return [Message(_role_of(content), _text_of(content), _calls_in(content))]


def _role_of(content: object) -> Role:
    """ADK 2.17 sends other agents' turns, and some instructions, in the user's name."""
    role = read_role(get(content, "role"))
    texts = [get(part, "text") or "" for part in items(get(content, "parts"))[:2]]
    if role != "user" or not texts:
        return role
    if texts[0].startswith("For context:") and texts[-1].startswith("["):
        return "assistant"
    return "system" if texts[0].endswith("<<<END_SYSTEM_INSTRUCTION>>>") else role


def _text_of(content: object, separator: str = "\n") -> str:
    parts = (part for part in items(get(content, "parts")) if not get(part, "thought"))
    return separator.join(text for part in parts if (text := get(part, "text")))


def _calls_in(content: object) -> tuple[ToolCall, ...]:
    calls = (get(part, "functionCall", "function_call") for part in items(get(content, "parts")))
    # Where arguments are streamed, the pieces after a call's first have no name.
    return tuple(read_call(call) for call in calls if get(call, "name"))


def read_reply(item: object, reply: Reply) -> None:
    """Of several candidates, the first."""
    reply.must_complete = True
    if usage := get(item, "usageMetadata"):
        reply.set_usage({name: sum(usage.get(f) or 0 for f in of) for name, of in _USAGE.items()})
    for candidate in items(get(item, "candidates")):
        if not get(candidate, "index"):
            content = get(candidate, "content")
            reply.add_text(_text_of(content, separator=""))
            for call in _calls_in(content):
                reply.add_call(None, call.name, call.arguments, call.id)
            for part in items(get(content, "parts")):
                reply.add_built_in(_read_built_in(part))
            reply.hides_a_call |= _is_grounded(candidate)
            reply.set_stop_reason(get(candidate, "finishReason"))
            reply.complete |= get(candidate, "finishReason") in _NORMAL_ENDS


def _read_built_in(part: object) -> ToolCall | None:
    if code := get(part, "executableCode"):
        return ToolCall("code_execution", arguments_of(code))
    if call := get(part, "toolCall"):
        name = str(get(call, "toolType") or "built_in").lower()
        return ToolCall(name, arguments_of(get(call, "args")), get(call, "id") or "")
    return None


def _is_grounded(candidate: object) -> bool:
    """A search or a fetch may leave no part, and only these traces."""
    grounding = get(candidate, "groundingMetadata")
    searched = get(grounding, "webSearchQueries") or get(grounding, "groundingChunks")
    return bool(searched or get(get(candidate, "urlContextMetadata"), "urlMetadata"))
