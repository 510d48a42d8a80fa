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


def read_call(call: object) -> ToolCall:
    """A tool call, nested as in Chat Completions or flat as everywhere else."""
    function = get(call, "function", "custom") or call
    return ToolCall(
        str(get(function, "name") or ""),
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
        return results_with(read_text(content), texts)
    calls = calls or [block for block in blocks if get(block, "type") == "tool_use"]
    tool_calls = tuple(map(read_call, calls))
    return [Message(read_role(role), read_text(content), tool_calls, str(tool_call_id or ""))]


def results_with(remark: str, results: Sequence[tuple[str, object]]) -> list[Message]:
    """Tool results, each as its text and its call's id, that came in a user message with this text.

    Text beside a result opens no new turn: a reminder added at each step would make a gate loop.
    """
    *earlier, (last, call_id) = results
    joined = (*earlier, (f"{last}\n{remark}" if remark else last, call_id))
    return [Message("tool", text, tool_call_id=str(call_id or "")) for text, call_id in joined]


def joining_replies(messages: Iterable[Message]) -> list[Message]:
    """For a format in which a reply's text and each of its calls may be items of their own."""
    joined: list[Message] = []
    for message in messages:
        if message.role == "assistant" and joined and joined[-1].role == "assistant":
            last = joined.pop()
            text = "\n".join(filter(None, (last.content, message.content)))
            message = Message("assistant", text, last.tool_calls + message.tool_calls)
        joined.append(message)
    return joined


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
