"""Messages in OpenAI's Chat Completions and Anthropic's formats, and their content blocks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from runnerup.formats.fields import arguments_of, get, items
from runnerup.selection import Message, Role, ToolCall

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "chatbot": "assistant",
    "tool": "tool",
    "function": "tool",
}
_TEXT_BLOCKS = (None, "text", "input_text", "output_text")
_OWN_CALLS = ("function_call", "custom_tool_call", "tool_call", "invalid_tool_call")
_BUILT_INS = (
    *("server_tool_use", "mcp_tool_use", "server_tool_call_chunk"),
    *("mcp_approval_request", "program", "executable_code"),
)


def read_role(role: str) -> Role:
    return _ROLES.get(role, "user")


def read_text(content: object) -> str:
    """The text of a string or of content blocks. Images, files and reasoning are left out."""
    if isinstance(content, str):
        return content
    texts = (
        block if isinstance(block, str) else get(block, "text")
        for block in items(content)
        if get(block, "type") in _TEXT_BLOCKS
    )
    return "\n".join(text for text in texts if isinstance(text, str) and text)


def instructions_of(content: object) -> tuple[Message, ...]:
    """The system message, if any, of a format that keeps it apart from the conversation."""
    text = read_text(content)
    return (Message("system", text),) if text else ()


def qualified(name: str, namespace: object) -> str:
    """A tool's name, which is unique only within its namespace. A deferred tool is its own."""
    return f"{namespace}.{name}" if name and namespace and namespace != name else name


def read_built_in(block: object) -> ToolCall | None:
    """The call, if this block or item is one to a tool that the provider defines."""
    kind = get(block, "type")
    if not isinstance(kind, str) or kind in _OWN_CALLS:
        return None
    if kind not in _BUILT_INS and not kind.endswith("_call"):
        return None
    call = read_call(block)
    if kind == "server_tool_call_chunk" and not call.name:
        return None
    return ToolCall(call.name or kind.removesuffix("_call"), call.arguments, call.id)


def read_call(call: object) -> ToolCall:
    """A tool call, nested as in Chat Completions or flat as everywhere else."""
    function = get(call, "function", "custom") or call
    return ToolCall(
        qualified(str(get(function, "name") or ""), get(call, "namespace")),
        arguments_of(get(function, "arguments", "args", "input")),
        str(get(call, "call_id", "id") or ""),
    )


def read_message(
    role: str, content: object, calls: Sequence[object] = (), tool_call_id: object = None
) -> list[Message]:
    """One message, or the tool results that Anthropic's format carries in a user message."""
    blocks = items(content)
    if results := [block for block in blocks if get(block, "type") == "tool_result"]:
        texts = [(read_text(get(r, "content")), get(r, "tool_use_id")) for r in results]
        is_denied = any(get(result, "is_error") for result in results)
        return results_with(read_text(content), texts, is_denied=is_denied)
    calls = calls or [block for block in blocks if get(block, "type") == "tool_use"]
    tool_calls = tuple(map(read_call, calls))
    return [Message(read_role(role), read_text(content), tool_calls, str(tool_call_id or ""))]


def results_with(
    remark: str, results: Sequence[tuple[str, object]], *, is_denied: bool = False
) -> list[Message]:
    """Tool results, each as its text and its call's id, that came in a user message with this text.

    Text beside a result opens no new turn: a reminder added at each step would make a gate loop.
    Beside a call that was denied, it is the user's answer.
    """
    if is_denied and remark:
        return [*results_with("", results), Message("user", remark)]
    *earlier, (last, call_id) = results
    texts = (*earlier, (f"{last}\n{remark}" if remark else last, call_id))
    return [Message("tool", text, tool_call_id=str(call_id or "")) for text, call_id in texts]


def joining_replies(messages: Iterable[Message]) -> list[Message]:
    """For a format in which a reply's text and each of its calls may be items of their own."""
    read: list[Message] = []
    for message in messages:
        if message.role == "assistant" and read and read[-1].role == "assistant":
            message = joined([read.pop(), message])
        read.append(message)
    return read


def joined(parts: Sequence[Message]) -> Message:
    """One reply, from parts that hold its text and its calls."""
    if len(parts) == 1:
        return parts[0]
    text = "\n".join(part.content for part in parts if part.content)
    return Message("assistant", text, tuple(call for part in parts for call in part.tool_calls))


def read_messages(messages: Iterable[object]) -> tuple[Message, ...]:
    return tuple(
        read
        for message in messages
        for read in read_message(
            get(message, "role"),
            get(message, "content"),
            items(get(message, "tool_calls")),
            get(message, "tool_call_id"),
        )
    )


def write_message(message: Message) -> dict[str, Any]:
    """A message in OpenAI's Chat Completions format."""
    written: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        written["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.tool_calls
        ]
    if message.role == "tool":
        written["tool_call_id"] = message.tool_call_id
    return written
