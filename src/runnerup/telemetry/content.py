"""`input.value` and `output.value`: the one place where user text can enter a span.

Each part has a series of ever shorter versions, and the first that fits its share is written.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from runnerup.formats.fields import clip_middle, to_json
from runnerup.formats.messages import write_message
from runnerup.formats.tools import write_tool
from runnerup.formats.trimming import newest_within, request_and_instructions
from runnerup.selection import Message, Step, Tool, option_name
from runnerup.telemetry import names
from runnerup.telemetry.masks import Masks
from runnerup.telemetry.record import Record
from runnerup.telemetry.review_record import ReviewRecord

MAX_BYTES = 1 << 20
_REDACTED = "__REDACTED__"
_JSON = "application/json"
_MESSAGE_CHARACTERS = 20_000
_CONVERSATION_CHARACTERS = 200_000
_FEWEST_CHARACTERS = 32
_DESCRIPTION_CHARACTERS = (1000, 200, 50)
_SMALLEST_TOOL_BYTES = 80
_TOP_OPTIONS = 3
_KEYS_AND_BRACES = 100  # Bytes that belong to no part.


class _Version(NamedTuple):
    value: Any
    is_cut: bool = True


class _Fitter:
    """Spends a number of bytes on one part after another, and notes which had to be cut."""

    def __init__(self, room: int) -> None:
        self.room = room - _KEYS_AND_BRACES
        self.cut: list[str] = []

    def fit(self, part: str, versions: Iterator[_Version], *, leaving: int = 0) -> str:
        """The JSON of the first version that fits, else of the last."""
        for version in versions:
            text = to_json(version.value)
            if (size := byte_length(text)) <= self.room - leaving:
                break
        self.room -= size
        if version.is_cut:
            self.cut.append(part)
        return text

    def what_was_cut(self, attribute: str) -> dict[str, list[str]]:
        return {attribute: sorted(self.cut)} if self.cut else {}


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def content_attributes(
    record: Record, masks: Masks, *, with_text: bool, room: int = MAX_BYTES
) -> dict[str, Any]:
    """The two values take at most `room` bytes between them."""
    fitter = _Fitter(room)
    output = (
        {} if masks.outputs else _output(record, fitter, with_reply=with_text and not masks.reply)
    )
    step = record.plan.step
    if with_text and not (masks.messages or masks.inputs):
        given = _input(step, fitter, masks, was_cut=record.is_shortened)
    else:
        options = [] if masks.inputs else [option_name(option) for option in step.options]
        given = {"options": fitter.fit("options", iter((_Version(options, False), _Version([]))))}
    return _values(given, output, masks) | fitter.what_was_cut(names.CONTENT_CUT)


def review_content(
    record: ReviewRecord, masks: Masks, *, with_text: bool, room: int = MAX_BYTES
) -> dict[str, Any]:
    """The same for a review. Its reason may quote anything, so any mask hides it."""
    fitter, write, review = _Fitter(room), record.plan.write, record.review
    output = {"doubt": to_json(review.doubt)} if review else {}
    reason = {}
    if review and review.reason and with_text and masks == Masks():
        reason[names.REVIEW_REASON], output["reason"] = review.reason, to_json(review.reason)
        fitter.room -= 2 * byte_length(output["reason"])
    if with_text and not (masks.reply or masks.outputs):
        reply = replace(write.reply, tool_calls=(write.call,))
        output["reply"] = fitter.fit("reply", _replies(reply), leaving=fitter.room * 2 // 3)
    if with_text and not (masks.messages or masks.inputs):
        given = _input(write.step, fitter, masks, was_cut=record.is_shortened)
    else:
        given = {"tool": to_json(write.call.name)}
    return _values(given, output, masks) | reason | fitter.what_was_cut(names.REVIEW_CONTENT_CUT)


def _values(given: Mapping[str, str], output: Mapping[str, str], masks: Masks) -> dict[str, Any]:
    attributes = {}
    if masks.outputs:
        attributes[names.OUTPUT_VALUE] = _REDACTED
    elif output:
        attributes |= {names.OUTPUT_VALUE: _object_of(output), names.OUTPUT_MIME_TYPE: _JSON}
    if masks.inputs:
        return attributes | {names.INPUT_VALUE: _REDACTED}
    return attributes | {names.INPUT_VALUE: _object_of(given), names.INPUT_MIME_TYPE: _JSON}


def _object_of(members: Mapping[str, str]) -> str:
    """A JSON object, from values that are JSON already."""
    return "{" + ", ".join(f'"{name}": {value}' for name, value in members.items()) + "}"


def _output(record: Record, fitter: _Fitter, *, with_reply: bool) -> dict[str, str]:
    output = {}
    if decision := record.decision:
        odds = {option_name(o): round(p, 4) for o, p in decision.probabilities.items()}
        top = dict(islice(odds.items(), _TOP_OPTIONS))
        versions = iter((_Version(odds, False), _Version(top, top != odds)))
        output["choice"] = to_json(option_name(decision.choice))
        output["confidence"] = to_json(round(decision.confidence, 4))
        fitter.room -= byte_length(output["choice"])
        output["probabilities"] = fitter.fit("probabilities", versions, leaving=fitter.room // 2)
    if with_reply and record.reply:
        output["reply"] = fitter.fit("reply", _replies(record.reply), leaving=fitter.room * 2 // 3)
    return output


def _input(step: Step, fitter: _Fitter, masks: Masks, *, was_cut: bool) -> dict[str, str]:
    menus = _menus(() if masks.tools else step.tools, fitter.room)
    tools = fitter.fit("tools", menus, leaving=fitter.room // 3)
    versions = _conversations(step.messages, fitter.room, was_cut=was_cut)
    return {"messages": fitter.fit("messages", versions), "tools": tools}


def _halving(characters: int) -> Iterator[int]:
    while characters >= _FEWEST_CHARACTERS:
        yield characters
        characters //= 2


def _replies(reply: Message) -> Iterator[_Version]:
    yield _Version(write_message(reply), False)
    longest = max([len(reply.content), *(len(call.arguments) for call in reply.tool_calls)])
    for characters in _halving(min(longest // 2, _CONVERSATION_CHARACTERS)):
        yield _Version(write_message(_clipped(reply, characters)))
    yield _Version(None)


def _menus(tools: tuple[Tool, ...], room: int) -> Iterator[_Version]:
    if len(tools) * _SMALLEST_TOOL_BYTES <= room:  # In a burst, this spares the encoding.
        yield _Version([write_tool(tool) for tool in tools], False)
        for characters in _DESCRIPTION_CHARACTERS:
            short = (Tool(tool.name, clip_middle(tool.description, characters)) for tool in tools)
            yield _Version([write_tool(tool) for tool in short], bool(tools))
    yield _Version([], bool(tools))


def _conversations(
    messages: tuple[Message, ...], room: int, *, was_cut: bool
) -> Iterator[_Version]:
    for characters in _halving(min(room, _CONVERSATION_CHARACTERS)):
        kept = _capped(messages, characters)
        yield _Version([write_message(m) for m in kept], was_cut or kept != messages)
    request = [message for message in messages if message.role == "user"][-1:]
    for characters in _halving(min(room, _MESSAGE_CHARACTERS)):
        yield _Version([write_message(_clipped(message, characters)) for message in request])
    yield _Version([])


def _clipped(message: Message, characters: int) -> Message:
    calls = message.tool_calls
    if len(message.content) <= characters and all(len(c.arguments) <= characters for c in calls):
        return message
    calls = tuple(replace(c, arguments=clip_middle(c.arguments, characters)) for c in calls)
    return replace(message, content=clip_middle(message.content, characters), tool_calls=calls)


def _capped(messages: tuple[Message, ...], characters: int) -> tuple[Message, ...]:
    """Long messages lose their middle, and a long conversation its oldest turns."""
    clipped = [_clipped(message, min(characters, _MESSAGE_CHARACTERS)) for message in messages]
    sizes = [len(m.content) + sum(len(call.arguments) for call in m.tool_calls) for m in clipped]
    roles = [message.role for message in clipped]
    fitting = newest_within(characters, len(clipped), sizes.__getitem__, ())
    start = max(len(clipped) - len(fitting) - 1, 0)
    while start and roles[start] == "tool":  # A result is never kept without its call.
        start -= 1
    kept = {*request_and_instructions(roles), *range(start, len(clipped))}
    return tuple(clipped[position] for position in sorted(kept))
