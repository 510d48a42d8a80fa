"""A request and its response that were recorded whole, in a provider's or a framework's format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from runnerup.formats.fields import get, items, to_json
from runnerup.formats.messages import (
    instructions_of,
    read_built_in,
    read_call,
    read_message,
    read_role,
    read_text,
)
from runnerup.formats.providers import bedrock, chat_completions, gemini, responses
from runnerup.formats.reply import Reply
from runnerup.records.traces.conventions.calls import reply_of, with_whole_replies
from runnerup.records.traces.spans import decoded
from runnerup.selection import Message, ToolCall

_CALL_PARTS = ("tool_call", "tool-call")
_LANGCHAIN_ROLES = ("system", "human", "ai", "tool")
_RESULT_PARTS = ("tool_call_response", "tool-result")


def read_conversation(request: Mapping[str, Any]) -> list[Message]:
    if "contents" in request:  # Gemini's SDK also takes plain text, and has a `config` object.
        contents = request["contents"]
        system = get(request.get("config") or request, "system_instruction", "systemInstruction")
        return [
            *instructions_of(system if isinstance(system, str) else get(system, "parts")),
            *read_messages(map(_as_content, items(contents) or [contents])),
        ]
    if "input" in request and "messages" not in request:
        return list(responses.read_conversation(request))
    return [*instructions_of(request.get("system")), *read_messages(items(request.get("messages")))]


def _as_content(content: Any) -> Any:
    return {"role": "user"} | ({"content": content} if isinstance(content, str) else content)


def tools_in(request: Mapping[str, Any]) -> Any:
    return decoded(
        request.get("tools")
        or request.get("functions")
        or get(get(request, "toolConfig", "config"), "tools")
    )


def read_messages(listed: Iterable[Any]) -> list[Message]:
    return with_whole_replies(read_each(listed))


def read_each(listed: Iterable[Any]) -> list[Message]:
    """Messages as any provider, LangChain or `gen_ai.*` spells them."""
    messages: list[Message] = []
    unanswered: list[ToolCall] = []
    for item in listed:
        # LangChain.js has a result's tool for its role, and older formats have no ids.
        role = get(item, "role")
        name = get(item, "name") if role == "function" else role
        if call := next((call for call in unanswered if call.name == name != "user"), None):
            unanswered.remove(call)
            item = {"tool_call_id": call.id} | item | {"role": "tool"}
        messages += (read := _read(item))
        if read and read[-1].role != "tool":
            unanswered = list(read[-1].tool_calls)
    return messages


def _plain(item: Any) -> dict[str, Any]:
    """LangChain wraps a message in several ways, and names its role by its type or its class."""
    if not isinstance(item, dict):  # Such as an object's `repr`.
        raise TypeError("a message is not an object")
    if "role" in item:
        return item
    fields: dict[str, Any] = item["kwargs"] if "lc" in item else item.get("data", item)
    kind = item["id"][-1] if "lc" in item else str(item.get("type"))
    role = get(fields, "role") or kind.removesuffix("Chunk").removesuffix("Message").lower()
    return fields | {"role": role} if "lc" in item or role in _LANGCHAIN_ROLES else item


def _read(item: Any) -> list[Message]:
    if isinstance(item, list):  # LangChain has a list for each prompt of a batch.
        return read_messages(item)
    item = _plain(item)
    role = (get(item, "role") or "").strip().lower()
    if not role:
        return list(responses.read_conversation({"input": [item]})[-1:])
    parts = get(item, "parts", "content")
    # Only Gemini's parts and Bedrock's blocks have no `type`.
    if items(parts) and all(isinstance(part, dict) and "type" not in part for part in parts):
        if "parts" in item:
            return list(gemini.read_conversation({"contents": [item]}))
        if not (item.get("tool_calls") or read_role(role) == "tool"):
            return list(bedrock.read_conversation({"messages": [item]}))
    if "parts" in item or any(get(p, "type") in _CALL_PARTS + _RESULT_PARTS for p in items(parts)):
        return list(_from_parts(role, items(parts)))
    calls = item.get("tool_calls") or get(item.get("additional_kwargs"), "tool_calls")
    if not calls and (older := item.get("function_call")):
        calls = [older]
    if role in ("tool", "function") and not any(get(p, "type") for p in items(parts)):
        parts = _as_text(parts)
    return read_message(role, parts, items(decoded(calls)), item.get("tool_call_id"))


def _from_parts(role: str, parts: list[Any] | tuple[Any, ...]) -> Iterator[Message]:
    results = [
        {
            "type": "tool_result",
            "tool_use_id": get(part, "id", "toolCallId"),
            "content": _as_text(get(part, "response", "result", "output")),
        }
        for part in parts
        if get(part, "type") in _RESULT_PARTS
    ]
    calls = tuple(_call(part) for part in parts if get(part, "type") in _CALL_PARTS)
    text = text_of_parts(parts)
    if results and not calls and read_role(role) != "assistant":
        yield from read_message(role, [*results, text])
    else:
        yield Message(read_role(role), text, calls)


def text_of_parts(parts: object) -> str:
    texts = (get(part, "content", "text") for part in items(parts) if get(part, "type") == "text")
    return "\n".join(text for text in texts if isinstance(text, str) and text)


def _call(part: dict[str, Any]) -> ToolCall:
    return read_call({"name": part.get("toolName"), "id": part.get("toolCallId")} | part)


def _as_text(result: object) -> object:
    """A result is text, content blocks, or any other JSON."""
    blocks = items(result)
    is_blocks = all(get(block, "type") or block == {"text": get(block, "text")} for block in blocks)
    if is_blocks and (text := text_of_parts(blocks) or read_text(blocks)):
        return text
    return result if result is None or isinstance(result, str) else to_json(result)


def read_outputs(outputs: Sequence[Any], stop_reason: object = None) -> Message | None:
    """The reply that these messages make up, with the calls that the provider ran itself."""
    parts = (part for output in outputs for part in items(get(output, "parts", "content")))
    return reply_of(read_messages(outputs), stop_reason, built_ins=map(read_built_in, parts))


def read_reply(response: object) -> Message | None:
    """`None` for anything that is not plainly a reply, such as the `repr` of an unread stream."""
    response = decoded(response)
    if isinstance(response, list):
        is_readable = all(get(item, "role", "type") for item in response)
        return read_outputs(response) if is_readable else None
    if not isinstance(response, dict):
        return None
    # With no request to show `n`, a first choice that holds a call is taken for a whole reply.
    first = get(next(iter(items(response.get("choices"))), None), "message")
    reply = Reply(has_alternatives=bool(get(first, "tool_calls")))
    if get(first, "function_call"):
        return read_reply([first])
    if "choices" in response:
        chat_completions.read_reply(response, reply)
    elif isinstance(response.get("output"), list):
        responses.read_reply(response, reply)
    elif "stopReason" in response:
        bedrock.read_reply(response, reply)
    elif "candidates" in response:
        return read_reply([get(candidate, "content") for candidate in response["candidates"][:1]])
    elif "generations" in response:
        first = response["generations"][0]
        return read_reply([(first[0] if isinstance(first, list) else first).get("message")])
    else:
        return read_reply([response.get("message", response)])
    return reply.message()
