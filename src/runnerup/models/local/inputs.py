"""Turns a step into the short texts that the model reads, in training and in use.

Each generation lists by name the slots that it reads. So add new ones freely, but never
change one: files that users fitted must decide as they did.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import islice, starmap
from typing import Any, NamedTuple

from runnerup.selection import Message, Step, Tool


class Kind(IntEnum):
    USER = 0
    REPLY = 1
    RESULT = 2
    TOOL = 3


class Text(NamedTuple):
    kind: Kind
    content: str


class Slots(NamedTuple):
    """The parts of a conversation that are read. Each is encoded alone, and so only once."""

    request: Text
    first_sentence: Text | None
    """Of a long request, which may come before or after pasted context."""
    last_sentence: Text | None
    reply: Text | None
    """What the assistant said last."""
    earlier_reply: Text | None
    previous_request: Text | None
    older_request: Text | None
    oldest_request: Text | None
    result: Text | None
    """The latest result since the request."""
    earlier_result: Text | None
    last_call: Text | None


class Conversation(NamedTuple):
    slots: Slots
    phase: str
    calls_in_turn: tuple[str, ...]
    earlier_calls: tuple[str, ...]
    requests_since_call: int


PHASES = ("opening", "follow_up", "after_result")
TOKENS_KEPT = {Kind.USER: (48, 56), Kind.REPLY: (16, 36), Kind.RESULT: (36, 0), Kind.TOOL: (64, 24)}
"""How many from the start and from the end of a text that is too long."""

_MESSAGES_READ = 40
_END_CHARACTERS = 600
_LONG_REQUEST, _SHORTEST_SENTENCE, _LONGEST_SENTENCE = 240, 16, 200
_DESCRIPTION_CHARACTERS, _ARGUMENT_CHARACTERS, _CHOICES = 300, 110, 4
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。\uff01\uff1f])|\n+")
_WORD_BREAK = re.compile(r"[_\-./\s]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_JSON_MARKS = re.compile(r"[{}\[\]\"':,_\\\s]+")
# CrewAI 1.x wraps each task and description in boilerplate, and prompts again after each result.
_CREWAI_TASK = re.compile(r"\s*Current Task:")
_CREWAI_TASK_END = re.compile(
    r"\n\s*(This is the expected criteria for your final answer|Begin! This is VERY important"
    r"|Provide your complete response)"
)
_CREWAI_PROMPT = "Analyze the tool result. If requirements are met"
_CREWAI_DESCRIPTION = "\nTool Description:"


def read_conversation(step: Step) -> Conversation:
    messages = recent(step)
    start = max((n + 1 for n, m in enumerate(messages) if m.role == "user"), default=0)
    before, turn = messages[:start], messages[start:]
    requests = [_unwrapped(m.content) for m in before if m.role == "user"]
    request = requests.pop() if requests else _instructions(step)
    replies = [m.content for m in messages if m.role == "assistant" and not m.tool_calls]
    results = [m.content for m in messages if m.role == "tool"]
    result = results.pop() if any(m.role == "tool" for m in turn) else None
    in_turn, earlier = _calls(turn), _calls(before)
    first, last = _outer_sentences(request)
    slots = Slots(
        request=Text(Kind.USER, _ends(request)),
        first_sentence=first,
        last_sentence=last,
        reply=_text_at(Kind.REPLY, replies, 1),
        earlier_reply=_text_at(Kind.REPLY, replies, 2),
        previous_request=_text_at(Kind.USER, requests, 1),
        older_request=_text_at(Kind.USER, requests, 2),
        oldest_request=_text_at(Kind.USER, requests[:-2][::-1], 1),
        result=None if result is None else _result_text(result),
        earlier_result=_result_text(results[-1]) if results else None,
        last_call=_call_text((earlier + in_turn)[-1:], step.tools),
    )
    last_call = max((n for n, m in enumerate(messages) if m.tool_calls), default=0)
    waited = sum(m.role == "user" for m in messages[last_call:])
    return Conversation(slots, phase_of(step), in_turn, earlier, waited)


def phase_of(step: Step) -> str:
    roles = [message.role for message in recent(step)]
    if roles and roles[-1] != "user":
        return "after_result"
    return "follow_up" if "user" in roles[:-1] or "tool" in roles else "opening"


def tool_text(tool: Tool) -> Text:
    description = tool.description.rpartition(_CREWAI_DESCRIPTION)[2]
    description = " ".join(description[:_END_CHARACTERS].split())[:_DESCRIPTION_CHARACTERS]
    text = f"{as_words(tool.name)}: {description}"
    # Optional arguments are left out, or the model waits for them as if they were required.
    if required := ", ".join(starmap(_argument_text, required_arguments(tool.parameters))):
        text += f" Needs: {required[:_ARGUMENT_CHARACTERS]}"
    return Text(Kind.TOOL, text)


def clip(tokens: Sequence[int], kind: Kind) -> list[int]:
    """Drop the middle of a long text. The tokenizer's own first and last marks stay."""
    start, end = TOKENS_KEPT[kind]
    if len(tokens) <= start + end + 2:
        return list(tokens)
    return [*tokens[: start + 1], *tokens[-end - 1 :]]


def recent(step: Step) -> list[Message]:
    """A bound that keeps a long conversation as quick as a short one, and keeps its request."""
    said = (m for m in reversed(step.messages) if not _is_aside(m))
    kept = list(islice(said, _MESSAGES_READ))
    if not any(message.role == "user" for message in kept):
        kept += islice((message for message in said if message.role == "user"), 1)
    return kept[::-1]


def _is_aside(message: Message) -> bool:
    return message.role == "system" or message.content.startswith(_CREWAI_PROMPT)


def _instructions(step: Step) -> str:
    return next((m.content for m in step.messages[:1] if m.role == "system"), "")


def _unwrapped(request: str) -> str:
    if start := _CREWAI_TASK.match(request):
        return _CREWAI_TASK_END.split(request[start.end() :], maxsplit=1)[0].strip()
    return request


def _ends(text: str) -> str:
    if len(text) <= 2 * _END_CHARACTERS:
        return text.strip()
    return f"{text[:_END_CHARACTERS]} {text[-_END_CHARACTERS:]}".strip()


def _outer_sentences(request: str) -> tuple[Text | None, Text | None]:
    if len(request) < _LONG_REQUEST:
        return None, None
    sentences = [s for s in _SENTENCE_END.split(_ends(request)) if s]
    if len(sentences) < 2:
        return None, None
    # "Hi!" and "Thanks." are not the request, so a short sentence brings its neighbour.
    first = " ".join(sentences[: 1 + (len(sentences[0]) < _SHORTEST_SENTENCE)])
    last = " ".join(sentences[-1 - (len(sentences[-1]) < _SHORTEST_SENTENCE) :])
    return Text(Kind.USER, first[:_LONGEST_SENTENCE]), Text(Kind.USER, last[-_LONGEST_SENTENCE:])


def _text_at(kind: Kind, contents: Sequence[str], from_end: int) -> Text | None:
    return Text(kind, _ends(contents[-from_end])) if len(contents) >= from_end else None


def _result_text(result: str) -> Text:
    return Text(Kind.RESULT, _JSON_MARKS.sub(" ", result[:_END_CHARACTERS]).strip() or "empty")


def _calls(messages: Sequence[Message]) -> tuple[str, ...]:
    return tuple(call.name for message in messages for call in message.tool_calls)


def _call_text(names: Sequence[str], tools: Sequence[Tool]) -> Text | None:
    for name in names:
        return tool_text(next((tool for tool in tools if tool.name == name), Tool(name)))
    return None


def as_words(name: str) -> str:
    return _WORD_BREAK.sub(" ", name[:_LONGEST_SENTENCE]).strip().lower()


def required_arguments(schema: Mapping[str, Any]) -> Iterator[tuple[str, Sequence[object]]]:
    """Each one's name, and the choices that it lists."""
    properties, listed = schema.get("properties"), schema.get("required")
    if not isinstance(properties, Mapping) or not isinstance(listed, list | tuple):
        return
    for name, argument in properties.items():
        forms = _forms(argument)
        if name not in listed or any(map(_may_be_left_out, forms)):
            continue
        choices = next((f["enum"] for f in forms if isinstance(f.get("enum"), list | tuple)), ())
        yield str(name), choices


def _argument_text(name: str, choices: Sequence[object]) -> str:
    named = [as_words(choice) for choice in choices if isinstance(choice, str)]
    return as_words(name) + (f" ({' '.join(named[:_CHOICES])})" if named else "")


def _forms(argument: object) -> list[Mapping[str, Any]]:
    """An argument's schema, and its alternatives."""
    if not isinstance(argument, Mapping):
        return []
    alternatives = argument.get("anyOf") or argument.get("oneOf")
    listed = alternatives if isinstance(alternatives, list | tuple) else ()
    return [argument, *(form for form in listed if isinstance(form, Mapping))]


def _may_be_left_out(form: Mapping[str, Any]) -> bool:
    """Strict schemas list every argument as required, and mark the optional ones like this."""
    kind = form.get("type")
    kinds = kind if isinstance(kind, list | tuple) else [kind]
    return "null" in kinds or "default" in form or form.get("nullable") is True
