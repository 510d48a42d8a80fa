"""The conversation as a reviewer sees it. A long one keeps what the call's arguments rest on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from runnerup.formats.fields import clip_middle, parsed, to_json
from runnerup.formats.trimming import request_and_instructions
from runnerup.selection import Message, Write

_GAP = " […] "
_SHORTEST_VALUE = 3  # A shorter one is found anywhere.
_MAX_VALUES = 50
_LARGEST_SHARE = 4
"""In a conversation that does not fit, a message takes at most a quarter of the room."""


def size_of(value: object) -> int:
    return len(to_json(value).encode())


def conversation_within(write: Write, budget: int) -> list[dict[str, Any]]:
    messages = write.conversation
    start = [{"omitted": "earlier messages"}] if write.lacks_history else []
    if sum(len(message.content) for message in messages) <= budget:
        whole = [_entry(message) for message in messages]
        if size_of(whole) <= budget:
            return [*start, *whole]
    values = list(dict.fromkeys(_values_in(parsed(write.call.arguments))))[:_MAX_VALUES]
    kept = _most_telling(messages, values, budget)
    entries: list[dict[str, Any]] = []
    for is_kept, positions in groupby(range(len(messages)), kept.__contains__):
        found = list(positions)
        entries += [kept[p] for p in found] if is_kept else [{"omitted": f"{len(found)} messages"}]
    return [*start, *entries]


def _most_telling(
    messages: Sequence[Message], values: list[str], budget: int
) -> dict[int, dict[str, Any]]:
    roles = [message.role for message in messages]
    newest_first = range(len(messages) - 1, -1, -1)
    needed = [*request_and_instructions(roles), *_sources(messages, values)]
    needed += [position for position in newest_first if roles[position] == "system"]
    needed = list(dict.fromkeys(needed))
    said = [position for position in newest_first if roles[position] == "user"]
    kept, largest = {}, budget // _LARGEST_SHARE
    for rank, position in enumerate(
        dict.fromkeys([*needed, *newest_first[:2], *said, *newest_first])
    ):
        # Each needed message leaves a fair share to the needed ones after it.
        share = budget // (len(needed) - rank) if rank < len(needed) else budget
        room = budget // 2 if roles[position] == "system" else min(share, largest)
        if entry := _shortened(messages[position], values, room, may_cut=rank < len(needed) + 2):
            kept[position] = entry
            budget -= size_of(entry)
    return kept


def _sources(messages: Sequence[Message], values: list[str]) -> Iterator[int]:
    """For each value, the first and the latest result or user's message that holds it."""
    texts = {p: m.content for p, m in enumerate(messages) if m.role in ("tool", "user")}
    for value in values:
        holders = [position for position, text in texts.items() if value in text]
        yield from holders[:1] + holders[-1:]


def _values_in(arguments: object) -> Iterator[str]:
    if isinstance(arguments, dict | list):
        for item in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from _values_in(item)
    elif type(arguments) in (str, int, float) and len(str(arguments)) >= _SHORTEST_VALUE:
        yield str(arguments)


def _shortened(
    message: Message, values: list[str], room: int, *, may_cut: bool
) -> dict[str, Any] | None:
    if len(message.content) <= room and size_of(entry := _entry(message)) <= room:
        return entry
    characters = room
    while may_cut and (characters := characters * 3 // 4) > 0:
        text = _around(message.content, values, characters)
        if size_of(entry := _entry(message, text, characters)) <= room:
            return entry
    return None


def _around(text: str, values: list[str], characters: int) -> str:
    """The text's two ends, and the places where it first mentions each value."""
    if len(text) <= characters:
        return text
    places = sorted({0, len(text), *(text.find(value) for value in values if value in text)})
    reach = characters // (2 * (len(places) - 1))
    pieces, end = [], 0
    for place in places:
        start = max(place - reach, end)
        pieces.append((_GAP if start > end else "") + text[start : place + reach])
        end = place + reach
    return "".join(pieces)


def _entry(message: Message, text: str | None = None, characters: int = 0) -> dict[str, Any]:
    """Arguments and results that are JSON stay JSON, since escaping them costs tokens."""
    text = message.content if text is None else text
    if message.role == "tool":
        return {"role": "tool", "call_id": message.tool_call_id, "result": parsed(text)}
    calls = [
        {
            "id": call.id,
            "name": call.name,
            "arguments": parsed(clip_middle(call.arguments, characters or len(call.arguments))),
        }
        for call in message.tool_calls
    ]
    entry = {"role": message.role, "content": text, "calls": calls}
    return {key: value for key, value in entry.items() if value}
