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
        return _read_results(results, read_text(content))
    calls = calls or [block for block in blocks if get(block, "type") == "tool_use"]
    tool_calls = tuple(map(read_call, calls))
    return [Message(read_role(role), read_text(content), tool_calls, str(tool_call_id or ""))]


def _read_results(results: list[object], remark: str) -> list[Message]:
    # Text beside a result opens no new turn: a reminder added at each step would make a gate loop.
    texts = [read_text(get(result, "content")) for result in results]
    texts[-1] = f"{texts[-1]}\n{remark}" if remark else texts[-1]
    return [
        Message("tool", text, tool_call_id=str(get(result, "tool_use_id") or ""))
        for result, text in zip(results, texts, strict=True)
    ]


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
