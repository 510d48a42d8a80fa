"""A conversation as calls and their results, and what a result says of its call."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from runnerup.formats.fields import get
from runnerup.records.traces.spans import decoded
from runnerup.rules.holding import is_objection
from runnerup.selection import Message, ToolCall
from runnerup.support.words import clip

_OPENS_WITH_AN_ERROR = re.compile(
    r"\W*(\w*(error|exception)\b(?! (log|report|rate|count)s?\b)|traceback|failed|failure"
    r"|(an|(i )?encountered( an)?|tool|\d+ validation) (\w+ )?errors?\b)",
    re.IGNORECASE,
)
_SAYS_IT_FAILED = re.compile(
    r"\b(not found|does not exist|invalid|could not|unable to|failed to)\b", re.IGNORECASE
)
_SAYS_NO = re.compile(r"\b(cannot|can't|denied|not (allowed|permitted|eligible))\b", re.IGNORECASE)
_NOT_APPROVED = re.compile(r"not (approved|executed)|user rejected|call was denied", re.IGNORECASE)
_FAILING = ("error", "failed", "failure")
_DECLINING = ("rejected", "denied", "declined", "preview", "dry_run")
_ONE_SENTENCE = 160
_LONGEST_ERROR = 5000
_QUOTED = 120


@dataclass(frozen=True, eq=False)
class Exchange:
    call: ToolCall
    result: str
    position: int
    """Of the message that made the call."""
    turn: int
    """How many times the user had spoken."""
    writes: bool

    @cached_property
    def arguments(self) -> object:
        return decoded(self.call.arguments)

    @cached_property
    def was_stopped(self) -> bool:
        """By a reviewer or a person, so the tool never ran."""
        return is_objection(self.result) or bool(_NOT_APPROVED.search(self.result[:_ONE_SENTENCE]))

    @cached_property
    def failed(self) -> bool:
        return not self.was_stopped and is_error(self.result)

    @cached_property
    def is_accepted_write(self) -> bool:
        if not self.writes or self.was_stopped or self.failed:
            return False
        # A tool that declines has worked as it should, but has changed nothing.
        value = _structure_of(self.result)
        if isinstance(value, str):
            return not _says(_SAYS_NO, value)
        return str(get(value, "status")).lower() not in _DECLINING


class Suspect(NamedTuple):
    """What a rule finds, before it is tied to a span."""

    exchange: Exchange
    why: str
    gravity: tuple[float, ...] = ()
    first: Exchange | None = None
    """Where a loop began."""


def exchanges_in(messages: Sequence[Message], writes: Container[str]) -> Iterator[Exchange]:
    """Each call that got a result. Where ids are missing, results follow the calls' order."""
    waiting: list[ToolCall] = []
    made_at = turn = 0
    for position, message in enumerate(messages):
        turn += message.role == "user"
        if message.role == "assistant":
            waiting, made_at = list(message.tool_calls), position
        elif message.role == "tool" and waiting:
            call = next((c for c in waiting if c.id == message.tool_call_id), waiting[0])
            waiting.remove(call)
            yield Exchange(call, message.content, made_at, turn, call.name in writes)


def is_error(result: str) -> bool:
    """A span does not say whether a tool failed, so this goes by how errors are worded."""
    if len(result) > _LONGEST_ERROR:
        return bool(_OPENS_WITH_AN_ERROR.match(result))
    value = _structure_of(result)
    if isinstance(value, Mapping):
        return _reports_an_error(value)
    if not isinstance(value, str):
        return False
    return bool(_OPENS_WITH_AN_ERROR.match(value)) or _says(_SAYS_IT_FAILED, value)


def _says(words: re.Pattern[str], result: str) -> bool:
    """In the first sentence of a short result. A longer one may only be quoting them."""
    return len(result) <= _ONE_SENTENCE and bool(words.search(result.partition(". ")[0]))


def _structure_of(result: str) -> object:
    value = decoded(result)
    if isinstance(value, str) and value.startswith("{'"):  # Some frameworks call `str` on a dict.
        try:
            return ast.literal_eval(value)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return None
    return value


def _reports_an_error(result: Mapping[str, object]) -> bool:
    if isinstance(text := get(result, "result", "output"), str) and len(result) == 1:
        return is_error(text)  # Gemini wraps plain text so.
    return (
        any(result.get(key) for key in ("error", "errors", "isError", "is_error"))
        or any(result.get(key) is False for key in ("success", "ok"))
        or str(result.get("status")).lower() in _FAILING
    )


def quoted(text: str) -> str:
    return f"“{clip(' '.join(text[: 4 * _QUOTED].split()), _QUOTED)}”"
