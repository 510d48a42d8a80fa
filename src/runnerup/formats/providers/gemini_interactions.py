"""Gemini's Interactions API: a request's input, an interaction, and a stream's events."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

from runnerup.formats.fields import arguments_of, get, items
from runnerup.formats.messages import (
    instructions_of,
    joining_replies,
    read_built_in,
    read_call,
    read_text,
)
from runnerup.formats.reply import Reply
from runnerup.formats.tools import Choice, Offer, read_choice_among
from runnerup.selection import Message

_ANSWERED = ("completed", "requires_action", "incomplete")  # Not queued, nor failed.
_CONTENT = (None, "text", "image", "audio", "video", "document")
_INPUTS = ("user_input", "function_result")
_USAGE = {
    "input_tokens": ("total_input_tokens",),
    "output_tokens": ("total_output_tokens", "total_thought_tokens"),
    "cached_tokens": ("total_cached_tokens",),
}


def read_conversation(body: Mapping[str, Any]) -> tuple[Message, ...]:
    given = body.get("input")
    listed = items(given) or [given]
    if all(get(item, "type") in _CONTENT for item in listed):
        said = [Message("user", read_text(listed))]
    else:
        said = _read_steps(listed)
    if said and said[0].role == "tool":
        said.insert(0, Message("assistant"))  # The server holds the call that this answers.
    return (*instructions_of(body.get("system_instruction")), *said)


def read_choice(offer: Offer, choice: object) -> tuple[Offer, Choice]:
    allowed = get(choice, "allowed_tools")
    mode = choice if isinstance(choice, str) else get(allowed, "mode")
    config = {"mode": mode, "allowed_function_names": get(allowed, "tools")}
    return read_choice_among(offer, {"function_calling_config": config})


def _read_steps(steps: Iterable[object]) -> list[Message]:
    return joining_replies(filter(None, map(_read_step, steps)))


def _read_step(step: object) -> Message | None:
    match get(step, "type"):
        case "user_input":
            return Message("user", read_text(get(step, "content")))
        case "model_output":
            return Message("assistant", read_text(get(step, "content")))
        case "function_call":
            return Message("assistant", tool_calls=(read_call(step),))
        case "function_result":
            result = get(step, "result")
            text = read_text(result) if items(result) else arguments_of(result)
            return Message("tool", text, tool_call_id=str(get(step, "call_id") or ""))
    return None


def read_reply(item: object, reply: Reply) -> None:
    reply.must_complete = True
    match get(item, "event_type"):
        case "step.delta":
            delta = get(item, "delta")
            if get(delta, "type") == "text":
                reply.add_text(get(delta, "text") or "")
            elif get(delta, "type") == "arguments_delta":
                reply.add_call(get(item, "index"), None, get(delta, "arguments"), None)
        case "step.start":
            step = get(item, "step")
            if get(step, "type") == "function_call":
                given = get(step, "arguments")
                arguments = arguments_of(given) if given else None
                reply.add_call(get(item, "index"), get(step, "name"), arguments, get(step, "id"))
            elif get(step, "type") == "model_output":
                reply.add_text(read_text(get(step, "content")))
            else:
                reply.add_built_in(read_built_in(step))
        case "interaction.completed":
            _read_end(get(item, "interaction"), reply)
        case None if get(item, "status") in _ANSWERED:
            # The steps may repeat the input, so the reply is the last of them.
            said = _read_steps(items(get(item, "steps")))[-1:]
            reply.replace(next((m for m in said if m.role == "assistant"), Message("assistant")))
            steps = reversed(items(get(item, "steps")))
            own = takewhile(lambda step: get(step, "type") not in _INPUTS, steps)
            for step in reversed(list(own)):
                reply.add_built_in(read_built_in(step))
            _read_end(item, reply)


def _read_end(interaction: object, reply: Reply) -> None:
    reply.complete = get(interaction, "status") in _ANSWERED
    reply.id = get(interaction, "id") or ""
    reply.set_stop_reason(get(interaction, "status"))
    usage = get(interaction, "usage")
    reply.set_usage({name: sum(get(usage, f) or 0 for f in of) for name, of in _USAGE.items()})
