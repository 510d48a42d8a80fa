"""smolagents' history, in which calls, results and errors are plain assistant and user text.

The markers are those of its `memory.py`, in version 1.26. It joins neighbours of the same role.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from runnerup.formats.fields import get, items
from runnerup.formats.messages import read_call
from runnerup.selection import Message

FINAL_ANSWER = "final_answer"
_TASK = "New task:\n"
_CALLS = "Calling tools:\n"
_AFTER_A_PLAN = "Now proceed and carry out this plan."
_ERROR, _ERROR_OF_A_CALL = "Error:\n", "Call id: "
_END_OF_ERROR = "try a completely different approach.\n"


def restore_calls(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """With real calls and results. Any other conversation comes back as it is."""
    opening = next((message for message in messages if message.role != "system"), None)
    if opening is None or not opening.content.startswith(_TASK):
        return messages
    read: list[Message] = []
    for message in messages:
        if message.role == "assistant" and not message.tool_calls:
            read.append(_read_reply(message.content))
        elif message.role == "user":
            for text in _split(message.content, read[-1] if read else None):
                _add_user_text(text, read)
        else:
            read.append(message)
    return tuple(read)


def _read_reply(text: str) -> Message:
    words, marker, listed = text.rpartition(_CALLS)
    try:
        calls = items(ast.literal_eval(listed)) if marker else ()
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        calls = ()
    made = tuple(read_call(call) for call in calls if get(call, "function"))
    return Message("assistant", words.strip() if made else text, made)


def _split(text: str, before: Message | None) -> Iterator[str]:
    """A step that failed before any call leaves no assistant message between two user texts."""
    *failed, rest = text.split(_END_OF_ERROR)
    for part in failed:
        head, marker, error = part.lstrip("\n").rpartition(f"\n{_ERROR}")
        if marker and not head.rpartition("\n")[2].startswith(_ERROR_OF_A_CALL):
            yield from _split_off_a_task(head, before)
            yield _ERROR + error + _END_OF_ERROR
        else:
            yield part.lstrip("\n") + _END_OF_ERROR
        before = None
    if rest or not failed:
        yield from _split_off_a_task(rest.lstrip("\n"), before)


def _split_off_a_task(text: str, before: Message | None) -> list[str]:
    """Only after a final answer: in any other result, these words are the tool's own."""
    result, marker, task = text.partition(f"\n{_TASK}")
    has_ended = before and any(call.name == FINAL_ANSWER for call in before.tool_calls)
    return [result, _TASK + task] if marker and has_ended else [text]


def _add_user_text(text: str, read: list[Message]) -> None:
    last = read[-1] if read else Message("system")
    if text.startswith(_AFTER_A_PLAN) and last.role == "assistant":
        read[-1] = Message("system", last.content)  # Planning offers no tools, so is no step.
    elif text.startswith(_TASK) or not (last.tool_calls or _is_a_result(text)):
        read.append(Message("user", text))
    else:
        if last.role != "assistant":
            read.append(Message("assistant"))
        read.append(Message("tool", text, tool_call_id=next((c.id for c in last.tool_calls), "")))


def _is_a_result(text: str) -> bool:
    return text.startswith("Observation:\n") or text.endswith(_END_OF_ERROR)
