"""What can be told of a run and its tools without understanding them: ids, fields and names.

Generations read these through `facts.py`, so the same rule holds: add, and never change.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from runnerup.models.local.inputs import as_words, read_conversation, recent, required_arguments
from runnerup.selection import Step, Tool, ToolCall

_CHARACTERS_READ, _RESULTS_READ, _CACHED_TEXTS = 2400, 8, 64
_TERM = re.compile(r"(\w[\w@.\-/]*)([\"']? ?[:=](?!/))?")
_ID = re.compile(r"\d{3}|[A-Za-z][_\-]?\d|\w[@/]\w|\w\.[a-z]{2,4}$")
_DATE_OR_AMOUNT = re.compile(r"\d{4}-\d\d-\d\d|\d+\.\d+$")
_ID_WORDS = frozenset(("id", "uuid", "uid", "number", "no", "ref", "reference", "code", "key"))


class Argument(NamedTuple):
    thing: str
    """`order` for `order_id`, and `name` for `first_name`."""
    is_id: bool


class Outline(NamedTuple):
    name: str
    words: frozenset[str]
    """Of its name."""
    needs: frozenset[str]
    """The things that it requires."""
    ids: frozenset[str]
    """Those of them that it requires an id of."""


class Result(NamedTuple):
    things: frozenset[str]
    ids: frozenset[tuple[str, str]]
    """Each with the thing that it seems to be an id of."""


def outline(tool: Tool) -> Outline:
    words = _stems(tool.name)
    needs = [_argument(name, words[-1]) for name, _ in required_arguments(tool.parameters)]
    things, ids = [need.thing for need in needs], [need.thing for need in needs if need.is_id]
    return Outline(tool.name, frozenset(words), frozenset(things), frozenset(ids))


class Run:
    """A step's recent messages. Each part is worked out only if a fact asks for it."""

    def __init__(self, step: Step) -> None:
        self.conversation = read_conversation(step)
        self.request = self.conversation.slots.request.content
        self.messages = recent(step)
        self.calls = [call for message in self.messages for call in message.tool_calls]
        after_result = self.conversation.slots.result is not None
        latest = next((m.content for m in reversed(self.messages) if m.role == "tool"), "")
        self.result = latest[:_CHARACTERS_READ].strip() if after_result else None
        """The latest result since the request."""

    @cached_property
    def request_words(self) -> frozenset[str]:
        return frozenset(map(_stem, re.findall(r"[^\W_]+", self.request.lower())))

    @cached_property
    def user_ids(self) -> frozenset[str]:
        said = [message.content for message in self.messages if message.role == "user"]
        return frozenset().union(*map(ids_in, said))

    @cached_property
    def results(self) -> list[Result]:
        answered: list[tuple[str, str]] = []
        waiting: list[ToolCall] = []
        for message in self.messages:
            waiting = list(message.tool_calls) or waiting
            if message.role == "tool":
                answered.append((waiting.pop(0).name if waiting else "", message.content))
        return [_result(name, text[:_CHARACTERS_READ]) for name, text in answered[-_RESULTS_READ:]]

    @cached_property
    def latest(self) -> Result:
        return Result(frozenset(), frozenset()) if self.result is None else self.results[-1]

    @cached_property
    def known_things(self) -> frozenset[str]:
        """Those that a result or a call has named."""
        passed = [_result("", call.arguments[:_CHARACTERS_READ]) for call in self.calls]
        return frozenset().union(*(each.things for each in self.results + passed))

    @cached_property
    def passed_ids(self) -> dict[str, set[str]]:
        """By tool. A call recorded without arguments may have passed any id that came before it."""
        passed, seen = defaultdict[str, set[str]](set), set[str]()
        for message in self.messages:
            for call in message.tool_calls:
                passed[call.name] |= ids_in(call.arguments) if call.arguments.strip("{}") else seen
            if message.role != "assistant":
                seen = seen | ids_in(message.content)
        return passed

    def unused(self, ids: frozenset[str]) -> frozenset[str]:
        return ids.difference(*self.passed_ids.values())


def ids_in(text: str) -> frozenset[str]:
    return frozenset(value for _, value in _result("", text[:_CHARACTERS_READ]).ids)


@lru_cache(maxsize=_CACHED_TEXTS)
def _result(tool_name: str, text: str) -> Result:
    """An id belongs to the field before it. With no telling field, it is the tool's subject."""
    subjects = _stems(tool_name)
    owners, things, ids = subjects, set(), set()
    for term, is_field in _TERM.findall(text):
        value = term.rstrip(".")
        if _ID.search(value) and not _DATE_OR_AMOUNT.match(value):
            ids |= {(owner, value) for owner in owners}
            things.update(owners)
        elif is_field:
            thing = _argument(term, "").thing
            owners = [thing] if thing else subjects
            things.add(thing)
    return Result(frozenset(things - {""}), frozenset(ids))


def _argument(name: str, subject: str) -> Argument:
    *first, last = _stems(name)
    if last in _ID_WORDS:
        return Argument(first[-1] if first else subject, is_id=True)
    return Argument(last, is_id=False)


def _stems(name: str) -> list[str]:
    return [_stem(word) for word in as_words(name).split()] or [""]


def _stem(word: str) -> str:
    return word.removesuffix("s")
