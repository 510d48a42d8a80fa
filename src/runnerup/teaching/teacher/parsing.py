"""Turning what the teacher wrote into cases."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from runnerup.formats.fields import arguments_of, to_json
from runnerup.models.chat.replies import objects_in
from runnerup.selection import Message, Tool, ToolCall
from runnerup.teaching.teacher.agents import Agent
from runnerup.teaching.teacher.cases import Case
from runnerup.teaching.teacher.labelling import options_named

_CALL_ID = "call_1"


def read_cases(
    agent: Agent, target: Tool | None, options: Mapping[str, str | None], text: str
) -> list[Case] | None:
    """Every whole example in a reply about `target`, or `None` if there is none."""
    cases = []
    for example in objects_in(text, "user", "next"):
        expected = options_named(example["next"], options)
        kind, messages = _conversation(example, target)
        if expected and messages and all(_is_speech(m) for m in messages if m.role == "user"):
            cases.append(Case(agent.step(*messages), expected, kind))
    return cases or None


def _conversation(example: Mapping[str, Any], target: Tool | None) -> tuple[str, list[Message]]:
    def text(key: str) -> str:
        value = example.get(key, "")
        return value if isinstance(value, str) else to_json(value)

    request = Message("user", text("user"))
    if "assistant" in example:
        reply = Message("assistant", text("assistant"))
        return "follow_up", [request, reply, Message("user", text("follow_up"))]
    if "result" not in example:
        return "opening", [request]
    if target is None:
        return "after_result", []
    call = ToolCall(target.name, arguments_of(example.get("arguments")), _CALL_ID)
    result = Message("tool", text("result"), tool_call_id=_CALL_ID)
    return "after_result", [request, Message("assistant", tool_calls=(call,)), result]


def _is_speech(message: Message) -> bool:
    """A weak teacher copies the form's placeholder."""
    return any(map(str.isalnum, message.content))
