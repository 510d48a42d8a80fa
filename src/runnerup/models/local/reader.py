"""Runs the trained network on steps, and encodes no text or tool twice."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from runnerup.models.local.encoder import Encoder, Encoding
from runnerup.models.local.facts import Layout
from runnerup.models.local.guard import no_fork
from runnerup.models.local.inputs import Conversation, Text, tool_text
from runnerup.models.local.language import is_foreign, is_jargon
from runnerup.models.local.run import Outline, Run, outline
from runnerup.models.local.session import Array, Session, Vector
from runnerup.selection import Step, Tool

_CACHED_TOOLS, _CACHED_MESSAGES = 2048, 512
_CACHED_SMALL_MENUS, _CACHED_LARGE_MENUS, _LARGEST_SMALL_MENU = 32, 4, 40
_STEPS_AT_ONCE = 512


@dataclass(frozen=True, slots=True)
class Reading:
    """What the network made of a step."""

    conversation: Conversation
    scores: Array
    """One for each tool, then one for no tool. Not yet calibrated."""
    summaries: Mapping[str, Vector]
    """Of the conversation's texts, by slot."""
    step_facts: Sequence[float]
    tool_facts: Sequence[Collection[str]]
    """For each fact, the tools of which it is true."""
    is_foreign: bool
    """Whether the English encoder met another language."""


@dataclass(frozen=True, slots=True)
class _Menu:
    positions: Mapping[str, int]
    outlines: Sequence[Outline]
    summaries: Vector
    tokens: Vector
    is_foreign: bool


@dataclass(frozen=True, slots=True)
class _MenuKey:
    """Hashes and compares without a Python call for each tool."""

    names: tuple[str, ...]
    descriptions: list[str] = field(hash=False)
    schemas: list[Mapping[str, Any]] = field(hash=False)


class _Recent:
    """The encodings that were used last."""

    def __init__(self, encoder: Encoder, size: int) -> None:
        self._encoder, self._size = encoder, size
        self._known: OrderedDict[Text, Encoding] = OrderedDict()

    def of(self, texts: Sequence[Text]) -> dict[Text, Encoding]:
        with no_fork:
            found = {text: self._known[text] for text in texts if text in self._known}
        found |= self._encoder.encode(text for text in dict.fromkeys(texts) if text not in found)
        with no_fork:
            for text, encoding in found.items():
                self._known[text] = encoding
                self._known.move_to_end(text)
            while len(self._known) > self._size:
                self._known.popitem(last=False)
        return found


class Reader:
    def __init__(self, encoder: Encoder, head: Session, layout: Layout) -> None:
        self._layout = layout
        self.vocabulary = encoder.vocabulary
        self._head = head
        self._messages = _Recent(encoder, _CACHED_MESSAGES)
        self._tools = _Recent(encoder, _CACHED_TOOLS)
        self._small_menu = lru_cache(maxsize=_CACHED_SMALL_MENUS)(self._index)
        self._large_menu = lru_cache(maxsize=_CACHED_LARGE_MENUS)(self._index)

    def read(self, steps: Sequence[Step]) -> Iterator[Reading]:
        for start in range(0, len(steps), _STEPS_AT_ONCE):
            batch = steps[start : start + _STEPS_AT_ONCE]
            runs = list(map(Run, batch))
            texts = [text for run in runs for text in self._layout.texts_of(run.conversation)]
            encodings = self._messages.of([text for text in texts if text])
            for step, run in zip(batch, runs, strict=True):
                yield self._score(run, encodings, self._menu(step.tools))

    def _score(self, run: Run, encodings: Mapping[Text, Encoding], menu: _Menu) -> Reading:
        layout, conversation = self._layout, run.conversation
        slots = [encodings[text] if text else None for text in layout.texts_of(conversation)]
        filled = [number for number, slot in enumerate(slots) if slot]
        present = [slot for slot in slots if slot]
        step_facts = layout.facts_of_step(run)
        tool_facts = layout.facts_of_tools(run, menu.outlines)
        calls = np.zeros((1, len(menu.summaries), len(tool_facts)), np.float32)
        for flag, names in enumerate(tool_facts):
            calls[0, [menu.positions[name] for name in names if name in menu.positions], flag] = 1
        lengths = [len(slot.tokens) for slot in present]
        inputs = {
            "texts": np.stack([slot.summary for slot in present]),
            "tokens": np.concatenate([slot.tokens for slot in present]),
            "members": np.eye(len(present), dtype=np.float32).repeat(lengths, axis=1),
            "tools": menu.summaries,
            "tool_tokens": menu.tokens,
            "slots": np.eye(len(slots), dtype=np.float32)[None, :, filled],
            "flags": np.array([step_facts], np.float32),
            "calls": calls,
            "offered": np.ones((1, 1, len(menu.summaries)), np.float32),
        }
        (scores,) = self._head.run(inputs)
        return Reading(
            conversation=conversation,
            scores=scores[0, 0].astype(float),
            summaries={n: s.summary for n, s in zip(layout.slots, slots, strict=True) if s},
            step_facts=step_facts,
            tool_facts=tool_facts,
            is_foreign=menu.is_foreign or self._is_foreign_request(conversation),
        )

    def _is_foreign_request(self, conversation: Conversation) -> bool:
        request, previous = conversation.slots.request, conversation.slots.previous_request
        # A word or two says little about its language, so the message before speaks for it.
        is_brief = len(request.content.split(maxsplit=3)) <= 3
        texts = [request, previous] if is_brief and previous else [request]
        return any(self._is_foreign(text.content) for text in texts)

    def _is_foreign(self, text: str) -> bool:
        if self.vocabulary is None or not is_foreign(text, self.vocabulary):
            return False
        return not (self._layout.reads_jargon and is_jargon(text, self.vocabulary))

    def _menu(self, tools: Sequence[Tool]) -> _Menu:
        names = tuple([tool.name for tool in tools])
        cache = self._small_menu if len(tools) <= _LARGEST_SMALL_MENU else self._large_menu
        return cache(_MenuKey(names, [t.description for t in tools], [t.parameters for t in tools]))

    def _index(self, key: _MenuKey) -> _Menu:
        tools = list(map(Tool, key.names, key.descriptions, key.schemas))
        texts = list(map(tool_text, tools))
        encodings = list(map(self._tools.of(texts).__getitem__, texts))
        kept = self._layout.tool_tokens
        tokens = np.zeros((len(texts), kept, encodings[0].tokens.shape[1]), np.float32)
        for row, encoding in zip(tokens, encodings, strict=True):
            row[: len(encoding.tokens)] = encoding.tokens[:kept]
        return _Menu(
            positions={name: position for position, name in enumerate(key.names)},
            outlines=list(map(outline, tools)),
            summaries=np.stack([encoding.summary for encoding in encodings]),
            tokens=tokens,
            is_foreign=sum(map(self._is_foreign, key.descriptions)) > len(texts) / 2,
        )
