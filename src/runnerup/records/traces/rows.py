"""One decision, as read back from its span."""

from __future__ import annotations

import json
import unicodedata
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from sys import intern
from typing import Any

from runnerup.formats.fields import items
from runnerup.formats.messages import read_messages
from runnerup.records.traces.captured import messages_in, options_in, reply_in, tools_in, user_text
from runnerup.rules.plan import opens_conversation
from runnerup.rules.writes import writes_among
from runnerup.selection import NO_TOOL, Message, Outcome, Point, Step, Tool
from runnerup.settings.model_kinds import KINDS, LOCAL
from runnerup.support.hashing import short_hash
from runnerup.telemetry import names

_OPTIONS_KEPT = 4
_MESSAGE_CHARACTERS = 2000


@dataclass(frozen=True, slots=True)
class Content:
    """What `RUNNERUP_CAPTURE_CONTENT` recorded."""

    step: Step
    reply: Message | None
    is_cut: bool = False
    """Some of the messages or tools were left out."""


@dataclass(slots=True, eq=False, kw_only=True)
class Row:
    """Kept small, because a report holds a million. "No tool" is spelled `(none)` throughout."""

    span_id: str
    trace_id: str = ""
    conversation: str = ""
    point: str = Point.TOOL
    agent: str = ""
    picks_several: bool = False
    step: int = 0
    started: float = 0.0
    """Seconds since the epoch."""
    seconds: float = 0.0
    """To decide, less any time that the span puts down to loading the model."""
    choice: str | None = None
    """`None` where there was no usable decision."""
    confidence: float = 0.0
    options: tuple[str, ...] = ()
    """The most probable few, best first."""
    probabilities: Sequence[float] = ()
    offered: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    """Those of them that were classed as writes."""
    called: tuple[str, ...] = ()
    """What the application got. Empty where that is unknown."""
    replaced: tuple[str, ...] = ()
    """What the chat model called in an attempt that was redone. Read `first_called`."""
    called_probability: float | None = None
    """What the decision model gave to the first tool in `first_called`. Low is suspicious."""
    discarded_tokens: int = 0
    """The chat model's, in an attempt that verify mode threw away."""
    mode: str = ""
    outcome: str = Outcome.OBSERVED
    blocked_by: str | None = None
    is_opening: bool = False
    """The step is a conversation's opening message."""
    is_fitted_on: bool = False
    arm: str | None = None
    setup: str = ""
    model: str = ""
    model_setting: str = ""
    """The `RUNNERUP_MODEL` that decided, less any folder. Empty where the span does not say."""
    chat_model: str = ""
    tokens: int = 0
    message: str = ""
    """The start of the latest user message, if it was captured."""
    message_key: int | None = None
    content: Content | None = None

    @property
    def first_called(self) -> tuple[str, ...]:
        """The chat model's own pick. Empty where that is unknown, as it is after a force."""
        if self.outcome == Outcome.REDONE:
            return self.replaced
        return () if self.outcome == Outcome.FORCED else self.called

    @property
    def agreed(self) -> bool | None:
        """With the chat model's own pick; after a force, whether it obeyed."""
        called = self.replaced if self.outcome == Outcome.REDONE else self.called
        return self.choice in called if self.choice and called else None

    @property
    def has_own_pick(self) -> bool:
        """Whether the chat model's own pick is known."""
        return bool(self.first_called)

    @property
    def margin(self) -> float | None:
        return self.probabilities[0] - self.probabilities[1] if len(self.options) > 1 else None

    @classmethod
    def from_attributes(
        cls,
        attributes: Mapping[str, Any],
        *,
        span_id: str,
        trace_id: str = "",
        started: float = 0.0,
        seconds: float = 0.0,
        content: bool = False,
    ) -> Row:
        """Raises `ValueError` or `TypeError` where an attribute makes no sense."""
        find = attributes.get
        options = _list(find(names.OPTIONS))
        every_probability = _list(find(names.PROBABILITIES))
        probabilities = array("d", map(float, every_probability[:_OPTIONS_KEPT]))
        choice = find(names.CHOICE)
        confidence = float(find(names.CONFIDENCE, "nan")) if choice else 0.0
        _check_shares(confidence, *probabilities)
        ranked = tuple(map(intern, options[: len(probabilities)]))
        messages = messages_in(find(names.INPUT_VALUE))
        message = user_text(messages)
        offered = _shared_names(frozenset(options or options_in(find(names.INPUT_VALUE))))
        row = cls(
            span_id=span_id,
            trace_id=trace_id,
            conversation=str(find(names.CONVERSATION) or trace_id or span_id),
            point=intern(find(names.POINT) or Point.TOOL.value),
            agent=intern(str(find(names.AGENT) or "")),
            picks_several=_is_true(find(names.SEVERAL)),
            step=int(find(names.STEP) or 0),
            started=started,
            seconds=_shared(round(max(seconds - float(find(names.LOADING_SECONDS) or 0), 0.0), 4)),
            choice=intern(choice) if choice else None,
            confidence=confidence,
            options=_shared(ranked),
            probabilities=probabilities[: len(options)],
            offered=offered,
            writes=_writes(attributes, offered),
            is_opening=_is_opening(attributes, messages),
            is_fitted_on=_is_true(find(names.FITTED_ON)),
            called=_tools(find(names.CALLED)),
            replaced=_tools(find(names.FIRST_CALLED)),
            discarded_tokens=int(find(names.DISCARDED_INPUT_TOKENS) or 0)
            + int(find(names.DISCARDED_OUTPUT_TOKENS) or 0),
            mode=intern(find(names.MODE) or ""),
            outcome=intern(find(names.OUTCOME) or "observed"),
            blocked_by=intern(find(names.BLOCKED_BY) or "") or None,
            arm=intern(find(names.ARM) or "") or None,
            setup=intern(str(find(names.SETUP) or "")),
            model=intern(find(names.MODEL_NAME) or ""),
            model_setting=_model_setting(find(names.SYSTEM), find(names.REQUEST_MODEL_NAME)),
            chat_model=intern(find(names.CHAT_MODEL) or ""),
            tokens=_shared(
                int(find(names.INPUT_TOKENS) or 0) + int(find(names.OUTPUT_TOKENS) or 0)
            ),
            message=message[:_MESSAGE_CHARACTERS],
            message_key=message_key(message) if message else None,
            content=_content(attributes, messages, NO_TOOL not in options and bool(options))
            if content
            else None,
        )
        recorded = find(names.CALLED_PROBABILITY)
        if recorded is None and (own := row.first_called):  # 0.1.0 did not record it.
            recorded = dict(zip(options, every_probability, strict=False)).get(own[0])
        if recorded is not None:
            row.called_probability = float(recorded)
            _check_shares(row.called_probability)
        return row


def shuffle_key(row: Row, draw: str = "") -> str:
    """A row's place in a random order that is the same every time, and new for each `draw`."""
    return short_hash(draw + row.span_id)


def message_key(text: str) -> int:
    """Equal for messages that differ only as retyping or a spreadsheet makes them differ.

    It holds within one process, so it is never stored.
    """
    words = unicodedata.normalize("NFC", text).casefold().split()
    return hash(" ".join(words).lstrip("' ")) >> 4  # An integer of 60 bits is a size smaller.


@lru_cache(maxsize=1 << 16, typed=True)
def _shared(value: Any) -> Any:
    """An equal value met earlier, so that rows hold one copy between them."""
    return value


@lru_cache(maxsize=1 << 16)
def _shared_names(tools: frozenset[str]) -> frozenset[str]:
    """Like `_shared`. Raises `TypeError` for a name that is not text."""
    return frozenset(map(intern, tools))


@lru_cache(maxsize=256)
def _model_setting(system: str | None, name: str | None) -> str:
    if not (system and name):
        return ""
    if system == KINDS[LOCAL.kind].system:
        return name
    return f"{system}:{name}" if system in KINDS else ""


def _check_shares(*numbers: float) -> None:
    for number in numbers:
        if not 0 <= number <= 1:
            raise ValueError("a confidence or probability is not between 0 and 1")


def _tools(value: object) -> tuple[str, ...]:
    tools: tuple[str, ...] = _shared(tuple(map(intern, _list(value)))) if value else ()
    return tools


def _list(value: object) -> Sequence[Any]:
    # Some backends store an array as its JSON text.
    return items(json.loads(value) if isinstance(value, str) else value)


def _writes(attributes: Mapping[str, Any], offered: frozenset[str]) -> frozenset[str]:
    # Backends may drop an empty list, so `point` is what tells a span of 0.3 or later.
    if names.POINT in attributes or names.WRITES in attributes:
        return _shared_names(frozenset(_list(attributes.get(names.WRITES))))
    return _writes_by_name(offered)


@lru_cache(maxsize=1024)
def _writes_by_name(offered: frozenset[str]) -> frozenset[str]:
    return frozenset(writes_among(map(Tool, offered - {NO_TOOL})))


def _is_opening(attributes: Mapping[str, Any], messages: Sequence[Any]) -> bool:
    if (recorded := attributes.get(names.OPENING)) is not None:
        return _is_true(recorded)
    if messages:  # A span of 0.2 or earlier.
        return opens_conversation(Step(read_messages(messages), ()))
    return not int(attributes.get(names.STEP) or 0) and not attributes.get(names.BLOCKED_BY)


def _is_true(value: object) -> bool:
    return value in (True, "true", "True")  # Some backends store every value as text.


def _content(
    attributes: Mapping[str, Any], messages: Sequence[Any], tool_required: bool
) -> Content | None:
    if not messages:
        return None
    step = Step(read_messages(messages), tools_in(attributes[names.INPUT_VALUE]), tool_required)
    is_cut = not {"messages", "tools"}.isdisjoint(_list(attributes.get(names.CONTENT_CUT)))
    return Content(step, reply_in(attributes.get(names.OUTPUT_VALUE)), is_cut)
