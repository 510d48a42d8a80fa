"""Reads a step into named numbers, each either one for every tool or one for the whole step."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

import numpy as np

from runnerup.models.local.language import is_foreign
from runnerup.models.local.session import Vector
from runnerup.models.local.version1 import arguments
from runnerup.models.local.version1.arguments import CHOICE, EXACT, IDENTIFIER, LOOSE
from runnerup.models.local.version1.dialogue import Cues, cues_of
from runnerup.models.local.version1.encoder import DIMENSIONS, MAX_CHARACTERS, Encoder
from runnerup.models.local.version1.menu import Menu, Menus, only_reads
from runnerup.models.local.version1.words import Array, stems
from runnerup.selection import Message, Step

Phase = Literal["opening", "follow_up", "after_result"]
Features = dict[str, Array | float]

# Bounds that keep a decision as quick in a long conversation as in a short one.
_MESSAGES_READ = 40
_EARLIER_REQUESTS_EMBEDDED = 4
_CUE_CHARACTERS = 400
_INSTRUCTION_CHARACTERS = 20_000
_CACHED_MESSAGES = 512
_FADING = 0.7
_CLOSE, _CLOSE_SPAN = 0.35, 0.15  # Cosines under which no tool stands out, and a search will do.
_CONJUNCTION = re.compile(r"\b(?:and|then|also|after\w*|once|each|all|both)\b")
_FILLERS = frozenset(stems("hi hello hey help find look search get d m ll new try hope wish make"))


class _Said(NamedTuple):
    stems: frozenset[str]
    values: Array


@dataclass(frozen=True, slots=True)
class Reading:
    """All that the models see of a step."""

    phase: Phase
    features: Features
    size: int
    tool_required: bool
    is_foreign: bool
    cues: Cues
    request: Vector
    history: Vector
    user_text: str
    assistant_text: str
    result_text: str
    calls: tuple[str, ...]
    requests_since_call: int


class Reader:
    def __init__(self, encoder: Encoder) -> None:
        self._vocabulary = encoder.vocabulary
        self._menus = Menus(encoder)
        cached = lru_cache(maxsize=_CACHED_MESSAGES)
        self._embed = cached(encoder.encode)
        self._said = cached(_said)
        self._in_result = cached(arguments.identifiers_in_result)
        self._in_instructions = lru_cache(maxsize=16)(arguments.identifiers_in_instructions)

    def read(self, step: Step) -> Reading:
        menu = self._menus.of(step.tools)
        recent, turn = step.messages[-_MESSAGES_READ:], step.turn
        user = step.user_text[:MAX_CHARACTERS]
        before = step.messages[: -len(turn) - 1][-_MESSAGES_READ:]
        earlier = [m.content[:MAX_CHARACTERS] for m in before if m.role == "user"]
        replies = [m.content for m in before if m.role == "assistant" and m.content]
        assistant = replies[-1][-_CUE_CHARACTERS:] if replies else ""
        reported = [m.role for m in before[-2:]] == ["tool", "assistant"]
        cues = cues_of(user[:_CUE_CHARACTERS], assistant, reported=reported)
        request, history = self._embed(user), self._history(earlier)
        calls = tuple(call.name for message in recent for call in message.tool_calls)
        words, meaning = self._said(user).stems, _cosines(menu, request)
        features: Features = {
            "bias": 1.0,
            "only_tool": len(step.tools) == 1,
            "reads": menu.reads,
            "searches": menu.searches,
            "catches_all": menu.searches * min(max((_CLOSE - meaning.max()) / _CLOSE_SPAN, 0), 1),
            "meaning": meaning,
            "words": np.log1p(menu.texts.scores(words)),
            "argument_words": np.log1p(menu.arguments.scores(words)),
            "wants_prose": cues.wants_prose,
            "pleasantry": cues.pleasantry,
        }
        features |= self._argument_features(step, menu, features, [*earlier, user])
        phase: Phase = "opening"
        if any(message.role != "system" for message in turn):
            phase = "after_result"
            features |= _result_features(menu, turn[-_MESSAGES_READ:], user)
        elif earlier or calls:
            phase = "follow_up"
        if phase != "opening":
            features["earlier_meaning"] = _cosines(menu, history)
            features["called"] = _marks(menu, calls)
            features["called_last"] = _marks(menu, calls[-1:])
        if phase == "follow_up":
            features |= _follow_up_features(menu, features, cues, assistant)
        return Reading(
            phase=phase,
            features=features,
            size=len(step.tools),
            tool_required=step.tool_required,
            is_foreign=menu.is_foreign or self._is_foreign(user, earlier),
            cues=cues,
            request=request,
            history=history,
            user_text=user[:_CUE_CHARACTERS],
            assistant_text=assistant,
            result_text=turn[-1].content[:_CUE_CHARACTERS] if turn else "",
            calls=calls,
            requests_since_call=sum(
                m.role == "user" for m in takewhile(lambda m: not m.tool_calls, reversed(recent))
            ),
        )

    def _is_foreign(self, user: str, earlier: list[str]) -> bool:
        # A word or two says little about its language, so the message before speaks for it.
        brief = len(user.split(maxsplit=3)) <= 3
        texts = [user, *earlier[-1:]] if brief else [user]
        return not user.strip() or any(is_foreign(text, self._vocabulary) for text in texts)

    def _history(self, earlier: list[str]) -> Vector:
        total = np.zeros(DIMENSIONS, np.float32)
        for text in earlier[-_EARLIER_REQUESTS_EMBEDDED:]:
            total = total * np.float32(_FADING) + self._embed(text)
        return total / np.float32(np.linalg.norm(total) or 1)

    def _argument_features(
        self, step: Step, menu: Menu, known: Features, requests: list[str]
    ) -> Features:
        said = [self._said(text) for text in requests]
        supplied = np.sum([each.values for each in said], axis=0)
        supplied[IDENTIFIER] += self._identifiers_outside_requests(step)
        missing = np.maximum(menu.needs - supplied, 0)
        named = menu.choices.scores(frozenset().union(*(each.stems for each in said)))
        missing[:, CHOICE] *= named == 0
        exact, loose = missing[:, EXACT].sum(axis=1), missing[:, LOOSE].sum(axis=1)
        ready = exact + loose + missing[:, CHOICE] == 0
        fresh = np.minimum(menu.needs, said[-1].values)
        lacked = (menu.needs > supplied - said[-1].values) & (fresh > 0)
        closest = int(np.argmax(known["meaning"]))
        sought = menu.identified[closest] if missing[closest, IDENTIFIER] else ()
        particular = said[-1].stems - _FILLERS
        unexplained = len(particular) - menu.shared_words.scores(particular)
        return {
            "required": np.log1p(menu.need_counts),
            "lacks_identifier": np.log2(1 + exact),
            "lacks_value": np.log2(1 + loose) + (missing[:, CHOICE] > 0),
            "says_too_little": np.log2(1 + np.maximum(menu.need_counts - unexplained, 0)),
            "new_values": math.log1p(said[-1].values.sum()),
            "given_value": fresh.any(axis=1).astype(float),
            "just_completed": (ready & lacked.any(axis=1)).astype(float),
            # Where the closest tool lacks an id, an agent looks it up with one that lacks nothing.
            "could_look_up": menu.reads * ready * (menu.names.scores(sought) > 0),
        }

    def _identifiers_outside_requests(self, step: Step) -> int:
        recent = step.messages[-_MESSAGES_READ:]
        results = (m.content[:MAX_CHARACTERS] for m in recent if m.role == "tool")
        instructions = (m.content for m in step.messages[:4] if m.role == "system")
        return sum(map(self._in_result, results)) + sum(
            self._in_instructions(text[:_INSTRUCTION_CHARACTERS]) for text in instructions
        )


def _said(text: str) -> _Said:
    return _Said(frozenset(stems(text)), arguments.supplied_by_user(text))


def _cosines(menu: Menu, vector: Vector) -> Array:
    # Unlike `@`, this wakes no pool of BLAS threads.
    cosines: Array = np.einsum("ij,j->i", menu.vectors, vector).astype(float)
    return cosines


def _marks(menu: Menu, names: tuple[str, ...]) -> Array:
    marks = np.zeros(len(menu.vectors))
    marks[[menu.positions[name] for name in names if name in menu.positions]] = 1
    return marks


def _follow_up_features(menu: Menu, known: Features, cues: Cues, assistant: str) -> Features:
    mentioned = frozenset(stems(assistant))
    replies = cues.agrees or cues.answers
    return {
        "replies": replies,
        "declines": cues.declines,
        "closes": cues.closes,
        "new_meaning": known["meaning"] * (not replies),
        "agreed_by_name": menu.names.scores(mentioned) * cues.agrees,
        "agreed_to_change": (1 - menu.reads) * cues.agrees,
        "unconfirmed_change": (1 - menu.reads) * known["required"] * (not cues.agrees),
        "answered_to_read": menu.reads * cues.answers,
        "answered_arguments": menu.required_names.scores(mentioned) * cues.answers,
        "repeats": known["called"] * (1 - known["given_value"]) * (not cues.wants_another),
    }


def _result_features(menu: Menu, turn: tuple[Message, ...], user: str) -> Features:
    calls = tuple(call.name for message in turn for call in message.tool_calls)
    result = turn[-1].content[:_CUE_CHARACTERS]
    return {
        "called_in_turn": _marks(menu, calls),
        "has_read": bool(calls) and only_reads(calls[-1]),
        "result_names_arguments": menu.required_names.scores(frozenset(stems(result))),
        "several_requests": math.log1p(len(_CONJUNCTION.findall(user.lower()))),
    }
