"""The plain facts that a network reads beside the texts, in training and in use.

Each generation lists by name those that it reads. So add new ones freely, but never change one:
files that users fitted must decide as they did.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from runnerup.models.local.inputs import Conversation, Text
from runnerup.models.local.run import Outline, Run, ids_in

_LONG_RESULT, _RESULT_START = 500, 160
_ERROR = re.compile(
    r"\b(error(?![\"']?: ?(null|none|false))|exception|traceback|failed|invalid|denied|not found"
    r"|timed out|timeout|rejected)\b",
    re.IGNORECASE,
)
_EMPTY = re.compile(r"\W*(\w+\W*(\[\]|\{\})\W*|null|none|no (results?|match).*)?", re.IGNORECASE)
# The encoder barely tells a sentence from its negation. These cues only say where to look closer.
_NEGATION = re.compile(
    r"\b(not|no|never|nobody|neither|nor|dont|don['\u2019]t|won['\u2019]?t|shouldn['\u2019]?t"
    r"|against|hold off|nicht|keine?n?|pas|não|non|niet|nie|не)\b|不要|别|不用|ないで|지 ?마",
    re.IGNORECASE,
)
_HYPOTHESIS = re.compile(
    r"\b(if|would|might|maybe|suppos\w+|hypothetically|should i|whether|thinking|considering)\b",
    re.IGNORECASE,
)
_PAST = re.compile(
    r"\b(already|myself|yesterday|earlier|was|were|went|did|(i|we)(['\u2019]ve| just)? \w+ed)\b",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"\W*(what|wh[oy]|when|where|which|how|is|are|was|were|do (i|you|we)|does|did|has|have)\b",
    re.IGNORECASE,
)
_NEXT_PART = re.compile(r"\b(and then|and also|and|then|also|both|each|finally)\b", re.IGNORECASE)


def _has_unused_result_ids(run: Run, count: int) -> bool:
    return len(run.unused(frozenset(value for _, value in run.latest.ids))) >= count


def _was_asked(run: Run) -> bool:
    reply = run.conversation.slots.reply
    return reply is not None and "?" in reply.content


STEP_FACTS: Mapping[str, Callable[[Run], bool]] = {
    "opening": lambda r: r.conversation.phase == "opening",
    "follow_up": lambda r: r.conversation.phase == "follow_up",
    "after_result": lambda r: r.conversation.phase == "after_result",
    "two_calls_in_turn": lambda r: len(r.conversation.calls_in_turn) >= 2,
    "three_calls_in_turn": lambda r: len(r.conversation.calls_in_turn) >= 3,
    "two_requests_since_call": lambda r: r.conversation.requests_since_call >= 2,
    "three_requests_since_call": lambda r: r.conversation.requests_since_call >= 3,
    "four_requests_since_call": lambda r: r.conversation.requests_since_call >= 4,
    "called_before_turn": lambda r: bool(r.conversation.earlier_calls),
    "same_tool_twice": lambda r: len(r.calls) > 1 and r.calls[-1].name == r.calls[-2].name,
    "was_asked": _was_asked,
    "result_is_error": lambda r: bool(r.result and _ERROR.search(r.result[:_RESULT_START])),
    "result_is_empty": lambda r: r.result is not None and bool(_EMPTY.fullmatch(r.result[:40])),
    "result_is_long": lambda r: len(r.result or "") > _LONG_RESULT,
    "result_is_only_ids": lambda r: bool(r.latest.ids) and len((r.result or "").split()) <= 2,
    "result_has_unused_id": lambda r: _has_unused_result_ids(r, 1),
    "result_has_unused_ids": lambda r: _has_unused_result_ids(r, 3),
    "request_has_id": lambda r: bool(ids_in(r.request)),
    "request_has_unused_id": lambda r: bool(r.calls and r.unused(ids_in(r.request))),
    "request_has_parts_left": lambda r: (
        len(_NEXT_PART.findall(r.request)) >= max(len(r.conversation.calls_in_turn), 1)
    ),
    "request_negates": lambda r: bool(_NEGATION.search(r.request)),
    "request_supposes": lambda r: bool(_HYPOTHESIS.search(r.request)),
    "request_tells_of_past": lambda r: bool(_PAST.search(r.request)),
    "request_is_question": lambda r: bool(_QUESTION.match(r.request)),
}


def _lack_id(run: Run, tools: Sequence[Outline]) -> list[str]:
    return [] if run.user_ids else [t.name for t in tools if not t.ids <= run.known_things]


def _have_id_to_try(run: Run, tools: Sequence[Outline]) -> list[str]:
    """A result gave an id of the kind that the tool needs, and the tool has not yet had it."""
    ids = {pair for result in run.results for pair in result.ids}
    things = {thing for thing, _ in ids}
    return [
        tool.name
        for tool in tools
        if not things.isdisjoint(tool.needs)
        and any(k in tool.needs and v not in run.passed_ids.get(tool.name, ()) for k, v in ids)
    ]


def _newly_supplied(run: Run, tools: Sequence[Outline]) -> list[str]:
    ids = run.unused(frozenset(value for _, value in run.latest.ids))
    things = {thing for thing, value in run.latest.ids if value in ids}
    return [tool.name for tool in tools if not things.isdisjoint(tool.needs)]


TOOL_FACTS: Mapping[str, Callable[[Run, Sequence[Outline]], Collection[str]]] = {
    "called_last_in_turn": lambda r, _: r.conversation.calls_in_turn[-1:],
    "called_in_turn": lambda r, _: r.conversation.calls_in_turn,
    "called_last_before_turn": lambda r, _: r.conversation.earlier_calls[-1:],
    "called_before_turn": lambda r, _: r.conversation.earlier_calls,
    "needs_id": lambda _, tools: [t.name for t in tools if t.ids],
    "lacks_id": _lack_id,
    "has_id_to_try": _have_id_to_try,
    "newly_supplied": _newly_supplied,
    "needs_all_known": lambda r, ts: [t.name for t in ts if t.needs and t.needs <= r.known_things],
    "needs_in_result": lambda r, ts: [t.name for t in ts if t.needs & r.latest.things],
    "named_in_request": lambda r, tools: [t.name for t in tools if t.words <= r.request_words],
    "named_in_result": lambda r, tools: [t.name for t in tools if r.result and t.name in r.result],
}
"""Each gives the names of the tools of which it is true."""


class Layout(NamedTuple):
    """What one generation's network reads, in its order."""

    width: int
    """Of a text's topic, and of its meaning, with which its summary starts."""
    tool_tokens: int
    """How many of a tool's first tokens are compared with the conversation's, one by one."""
    slots: Sequence[str]
    step_facts: Sequence[str]
    tool_facts: Sequence[str]
    reads_jargon: bool = False
    """Whether its English encoder is trusted with a text that is mostly terms of art."""

    def texts_of(self, conversation: Conversation) -> list[Text | None]:
        return [getattr(conversation.slots, slot) for slot in self.slots]

    def facts_of_step(self, run: Run) -> list[float]:
        return [STEP_FACTS[fact](run) for fact in self.step_facts]

    def facts_of_tools(self, run: Run, tools: Sequence[Outline]) -> list[Collection[str]]:
        return [TOOL_FACTS[fact](run, tools) for fact in self.tool_facts]
