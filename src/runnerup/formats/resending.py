"""Making a recorded step acceptable to any provider, whichever one it was recorded from."""

from __future__ import annotations

import re
from dataclasses import replace

from runnerup.selection import Message, Step

_NO_PARAMETERS = {"type": "object", "properties": {}}


def can_resend(step: Step) -> bool:
    """Whether it has its conversation: a user's message, and a call for each result."""
    said = [message for message in step.messages if message.role != "system"]
    unanswered = 0
    for message in said:
        if (message.role == "tool") != (unanswered > 0):
            return False
        unanswered += len(message.tool_calls) - (message.role == "tool")
    has_ends = bool(said) and said[-1].role != "assistant" and bool(step.user_text)
    return has_ends and not unanswered and bool(step.tools)


def made_portable(step: Step) -> tuple[Step, dict[str, str]]:
    """With names and call ids that every API takes. Gives each tool's own name too."""
    messages: list[Message] = []
    waiting: list[tuple[str, str]] = []
    for number, message in enumerate(step.messages):
        if message.role == "tool":
            answered = next((ids for ids in waiting if ids[0] == message.tool_call_id), waiting[0])
            waiting.remove(answered)
            message = replace(message, tool_call_id=answered[1])
        elif message.tool_calls:
            # Mistral takes only ids of nine letters and digits.
            calls = [
                replace(call, name=_plain(call.name), id=f"c{number:05}{position:03}")
                for position, call in enumerate(message.tool_calls)
            ]
            waiting = [(old.id, new.id) for old, new in zip(message.tool_calls, calls, strict=True)]
            message = replace(message, tool_calls=tuple(calls))
        elif not message.content:
            continue
        messages.append(message)
    tools = tuple(
        replace(tool, name=_plain(tool.name), parameters=tool.parameters or _NO_PARAMETERS)
        for tool in step.tools
    )
    own_names = {_plain(tool.name): tool.name for tool in step.tools}
    return Step(tuple(messages), tools, step.tool_required), own_names


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)
