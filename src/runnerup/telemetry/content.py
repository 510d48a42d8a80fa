"""`input.value` and `output.value`: the one place where user text can enter a span."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

from runnerup.formats.fields import clip_middle, to_json
from runnerup.formats.messages import write_message
from runnerup.formats.tools import write_tool
from runnerup.formats.trimming import newest_within, request_and_instructions
from runnerup.selection import Message, option_name
from runnerup.telemetry import names
from runnerup.telemetry.record import Record

_REDACTED = "__REDACTED__"
_JSON = "application/json"
# An OTLP receiver refuses a whole batch that is too large, the host's own spans included.
_MESSAGE_CHARACTERS = 20_000
_CONVERSATION_CHARACTERS = 200_000


@dataclass(frozen=True, slots=True)
class Masks:
    """OpenInference's `OPENINFERENCE_HIDE_*` variables, which outrank `CAPTURE_CONTENT`."""

    inputs: bool
    outputs: bool
    messages: bool
    reply: bool
    tools: bool

    @classmethod
    def from_environment(cls) -> Masks:
        def hidden(*parts: str) -> bool:
            values = (os.environ.get(f"OPENINFERENCE_HIDE_{part}", "") for part in parts)
            return any(value.strip().lower() == "true" for value in values)

        return cls(
            inputs=hidden("INPUTS"),
            outputs=hidden("OUTPUTS"),
            messages=hidden("INPUT_MESSAGES", "INPUT_TEXT", "PROMPTS"),
            reply=hidden("OUTPUT_MESSAGES", "OUTPUT_TEXT", "CHOICES"),
            tools=hidden("LLM_TOOLS"),
        )


def content_attributes(record: Record, masks: Masks, *, with_text: bool) -> dict[str, str]:
    attributes = {}
    if masks.inputs:
        attributes[names.INPUT_VALUE] = _REDACTED
    else:
        attributes[names.INPUT_VALUE] = to_json(_input(record, masks, with_text))
        attributes[names.INPUT_MIME_TYPE] = _JSON
    if masks.outputs:
        attributes[names.OUTPUT_VALUE] = _REDACTED
    elif output := _output(record, with_reply=with_text and not masks.reply):
        attributes[names.OUTPUT_VALUE] = to_json(output)
        attributes[names.OUTPUT_MIME_TYPE] = _JSON
    return attributes


def _input(record: Record, masks: Masks, with_text: bool) -> dict[str, Any]:
    step = record.plan.step
    if not with_text or masks.messages:
        return {"options": [option_name(option) for option in step.options]}
    return {
        "messages": [write_message(message) for message in _capped(step.messages)],
        "tools": [] if masks.tools else [write_tool(tool) for tool in step.tools],
    }


def _capped(messages: tuple[Message, ...]) -> list[Message]:
    """Long messages lose their middle, and a long conversation its oldest turns."""
    clipped = [
        replace(message, content=clip_middle(message.content, _MESSAGE_CHARACTERS))
        if len(message.content) > _MESSAGE_CHARACTERS
        else message
        for message in messages
    ]
    sizes = [len(m.content) + sum(len(call.arguments) for call in m.tool_calls) for m in clipped]
    roles = [message.role for message in clipped]
    fitting = newest_within(_CONVERSATION_CHARACTERS, len(clipped), sizes.__getitem__, ())
    start = max(len(clipped) - len(fitting) - 1, 0)
    while start and roles[start] == "tool":  # A result is never kept without its call.
        start -= 1
    kept = {*request_and_instructions(roles), *range(start, len(clipped))}
    return [clipped[position] for position in sorted(kept)]


def _output(record: Record, *, with_reply: bool) -> dict[str, Any]:
    output: dict[str, Any] = {}
    if decision := record.decision:
        output["choice"] = option_name(decision.choice)
        output["confidence"] = round(decision.confidence, 4)
        output["probabilities"] = {
            option_name(o): round(p, 4) for o, p in decision.probabilities.items()
        }
    if with_reply and record.reply:
        output["reply"] = write_message(record.reply)
    return output
