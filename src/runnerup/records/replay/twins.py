"""Finds the spans that show one and the same call, in one pass over them, oldest first."""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from runnerup.records.traces.conventions.calls import ChatCall
from runnerup.records.traces.spans import Span
from runnerup.support.hashing import short_hash

_SECOND = 10**9
FARTHEST_START = 60 * _SECOND
_TEXT_COMPARED = 1000
_CANDIDATES_COMPARED = 32


class Signs(NamedTuple):
    """What every instrumentor records alike of a call, its tools aside."""

    end: int
    tracer: str
    """One instrumentor at one layer."""
    step: int
    words: str | None
    """The user's message, hashed. `None` for a decision span with no text."""
    chat_model: str
    called: tuple[tuple[str, str], ...] | None
    """Each call's name and id, where the chat model's reply is known."""
    is_decided: bool

    @classmethod
    def of(cls, span: Span, call: ChatCall) -> Signs:
        step, earlier = call.step, call.earlier
        words = "".join(step.user_text[: 2 * _TEXT_COMPARED].split())[:_TEXT_COMPARED]
        reply = None if earlier else call.reply
        return cls(
            # A quick decision may be over just before the instrumentor starts its span.
            min(span.end_ns + _SECOND * bool(earlier), span.start_ns + FARTHEST_START),
            f"{span.scope} {span.name}",
            earlier.step_index if earlier else step.index,
            short_hash(words) if step.messages else None,
            call.chat_model.rpartition("/")[2].lower(),
            tuple((made.name, made.id) for made in reply.tool_calls) if reply else None,
            bool(earlier),
        )


class Sighting(NamedTuple):
    """A span that shows a call."""

    row: int
    trace: str
    span: str
    parent: str
    start: int
    session: str | None
    tool_names: str
    signs: Signs

    @property
    def shape(self) -> tuple[str, int]:
        return (self.tool_names, self.signs.step)


@dataclass(slots=True, eq=False)
class _Call:
    sightings: list[Sighting] = field(default_factory=list)
    end: int = 0
    tracers: frozenset[str] = frozenset()
    words: str | None = None
    keys: list[Hashable] = field(default_factory=list)


def same_calls(sightings: Iterable[Sighting]) -> Iterator[list[Sighting]]:
    """Twins show the same request at the same time. Only calls that are still running are held."""
    running = _Running()
    ends: list[tuple[int, int, _Call]] = []
    for one in sightings:
        while ends and ends[0][0] < one.start:
            end, row, call = heapq.heappop(ends)
            if end < call.end:
                heapq.heappush(ends, (call.end, row, call))
            else:
                running.remove(call)
                yield call.sightings
        if not (call := running.twin_of(one) or _Call()).sightings:
            heapq.heappush(ends, (one.signs.end, one.row, call))
        running.add(call, one)
    yield from (call.sightings for _, _, call in ends)


class _Running:
    def __init__(self) -> None:
        # By key, then by the tracers that saw them, so that a tracer's own calls cost it no search.
        self._calls: dict[Hashable, dict[frozenset[str], dict[_Call, None]]] = {}

    def twin_of(self, one: Sighting) -> _Call | None:
        """One tracer that shows a request twice saw two calls, unless one span holds the other."""
        trace, words, tracer = one.trace, one.signs.words, one.signs.tracer
        for call in self._latest(("span", trace, one.span)):
            return call
        for key in (("span", trace, one.parent), ("parent", trace, one.span)):
            for call in self._latest(key):
                if call.sightings[0].shape == one.shape and len({words, call.words} - {None}) < 2:
                    return call
        # A decision span with no text can only be told by its trace.
        in_trace = [(trace, one.shape, words), (trace, one.shape, None)]
        for in_key in in_trace if words else [(trace, one.shape)]:
            for call in self._latest(in_key, without=tracer):
                return call
        for wider in [(one.shape, words, one.signs.called), (one.shape, words)] if words else []:
            for call in self._latest(wider, without=tracer):
                if all(_agree(one, other) for other in call.sightings):
                    return call
        return None

    def add(self, call: _Call, one: Sighting) -> None:
        self.remove(call)
        call.sightings.append(one)
        call.end = max(call.end, one.signs.end)
        call.tracers |= {one.signs.tracer}
        call.words = call.words or one.signs.words
        keys: set[Hashable] = {(one.shape, call.words)}
        for seen in call.sightings:
            keys |= {("span", seen.trace, seen.span), ("parent", seen.trace, seen.parent)}
            keys |= {(seen.trace, one.shape, call.words), (seen.trace, one.shape)}
            keys.add((one.shape, call.words, seen.signs.called))
        call.keys = list(keys)
        for key in keys:
            self._calls.setdefault(key, {}).setdefault(call.tracers, {})[call] = None

    def remove(self, call: _Call) -> None:
        for key in call.keys:
            by_tracers = self._calls[key]
            del by_tracers[call.tracers][call]
            if not by_tracers[call.tracers]:
                del by_tracers[call.tracers]
            if not by_tracers:
                del self._calls[key]

    def _latest(self, key: Hashable, without: str | None = None) -> list[_Call]:
        found = [
            call
            for tracers, calls in self._calls.get(key, {}).items()
            if without not in tracers
            for call in islice(reversed(calls), _CANDIDATES_COMPARED)
        ]
        return sorted(found, key=lambda call: -call.sightings[-1].start)


def _agree(one: Sighting, other: Sighting) -> bool:
    """Across traces, two users may say the same at once. So nothing that both know may differ."""
    if one.session and other.session and one.session != other.session:
        return False
    shorter, longer = sorted((one.signs.chat_model, other.signs.chat_model), key=len)
    mine, theirs = one.signs.called, other.signs.called
    if mine is None or theirs is None:
        return shorter in longer  # One may add the model's date.
    if [name for name, _ in mine] != [name for name, _ in theirs]:
        return False
    ids = [(a, b) for (_, a), (_, b) in zip(mine, theirs, strict=True) if a and b]
    return all(a == b for a, b in ids) if ids else shorter in longer
