"""The conversation as a hosted model sees it: calls joined to their results, within a budget."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from runnerup.formats.fields import clip_middle, to_json
from runnerup.formats.trimming import newest_within, request_and_instructions
from runnerup.selection import Message, Role

_NO_RESULT = "(no result)"
_FRAMING_BYTES = 160  # The keys and ids around a call and its result, in the wordiest format.


class Entry(NamedTuple):
    """Something said, or, with the role `tool`, one call and its result."""

    role: Role
    text: str
    tool: str = ""
    arguments: str = ""

    def as_json(self) -> dict[str, str]:
        if self.role == "tool":
            return {"called": self.tool, "arguments": self.arguments, "result": self.text}
        return {"role": self.role, "content": self.text}


def wire_bytes(text: str) -> int:
    return len(to_json(text).encode())


def transcript(messages: Iterable[Message], budget: int) -> list[Entry]:
    """At most `budget` bytes: the latest user message, the instructions, then the newest first."""
    entries = _paired(messages)
    if _fits(entries, budget):
        return entries or [Entry("user", "(no text)")]
    shortened = cache(lambda position: _shortened(entries[position], budget // 4))
    first = request_and_instructions([entry.role for entry in entries])
    kept = newest_within(budget, len(entries), lambda position: _size(shortened(position)), first)
    return list(map(shortened, kept))


def _paired(messages: Iterable[Message]) -> list[Entry]:
    """Ids may be empty, repeated or unmatched. A result for an unknown id is left out."""
    entries: list[Entry] = []
    unanswered: list[tuple[str, int]] = []
    previous_role = None
    for message in messages:
        if message.role == "tool":
            if call := _answered(unanswered, message.tool_call_id):
                unanswered.remove(call)
                entries[call[1]] = entries[call[1]]._replace(text=message.content)
            elif message.content and not message.tool_call_id:  # Said in the middle of a turn.
                entries.append(Entry("user", message.content))
        else:
            if message.role == "user" or (message.tool_calls and previous_role == "tool"):
                unanswered.clear()
            if message.content:
                entries.append(Entry(message.role, message.content))
            for made in message.tool_calls:
                unanswered.append((made.id, len(entries)))
                entries.append(Entry("tool", _NO_RESULT, made.name or "unnamed", made.arguments))
        previous_role = message.role
    return entries


def _answered(unanswered: list[tuple[str, int]], call_id: str) -> tuple[str, int] | None:
    exact = next((call for call in unanswered if call[0] == call_id), None)
    return exact or next((call for call in unanswered if not (call[0] and call_id)), None)


def _fits(entries: list[Entry], budget: int) -> bool:
    """Characters are counted first, so as not to encode what may be megabytes."""
    characters = sum(len(entry.text) + len(entry.tool) + len(entry.arguments) for entry in entries)
    return characters <= budget and sum(map(_size, entries)) <= budget


def _size(entry: Entry) -> int:
    return _FRAMING_BYTES + sum(wire_bytes(text) for text in entry[1:] if text)


def _shortened(entry: Entry, limit: int) -> Entry:
    arguments = within_bytes(entry.arguments, limit // 4)
    return entry._replace(text=within_bytes(entry.text, limit - limit // 4), arguments=arguments)


def within_bytes(text: str, limit: int) -> str:
    short = clip_middle(text, limit)
    while (size := wire_bytes(short)) > limit:
        short = clip_middle(text, len(short) * limit // size - 1)
    return short
