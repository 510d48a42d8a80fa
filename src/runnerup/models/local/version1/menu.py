"""A set of tools, indexed once so that a decision costs about the same for 5 tools or 500."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from runnerup.models.local.language import is_foreign
from runnerup.models.local.session import Vector
from runnerup.models.local.version1.arguments import required_by
from runnerup.models.local.version1.encoder import MAX_CHARACTERS, Encoder
from runnerup.models.local.version1.words import WordIndex, spaced, split, stems
from runnerup.selection import Tool

_SEARCHING = frozenset(("search", "find", "query", "lookup", "browse"))
_READING = _SEARCHING | {"get", "list", "look", "show", "check", "fetch", "retrieve", "view"}
_READING |= {"read", "status", "info", "describe", "track", "see"}
_CACHED_TOOLS = 4096
_CACHED_SMALL_MENUS, _CACHED_LARGE_MENUS, _LARGEST_SMALL_MENU = 64, 4, 40


class Menu:
    """Each array has a row for each tool."""

    def __init__(
        self, tools: Sequence[Tool], embed: Callable[[str], Vector], foreign: bool
    ) -> None:
        self.is_foreign = foreign
        self.positions = {tool.name: position for position, tool in enumerate(tools)}
        self.vectors = np.stack([embed(describe(tool)) for tool in tools])
        required = [required_by(tool.parameters) for tool in tools]
        self.needs = np.asfortranarray([each.counts for each in required])
        """How many arguments of each kind it requires. Laid out so that a row is quick to sum."""
        self.need_counts = self.needs.sum(axis=1)
        self.reads = np.array([only_reads(tool.name, tool.description) for tool in tools], float)
        self.searches = np.array([_takes_any_query(tool) for tool in tools], float)
        self.searches *= ~self.needs.any(axis=1)
        self.identified = [set(_bag(spaced(" ".join(each.identifiers)))) for each in required]
        """The things whose identifiers it requires, such as "order"."""
        texts = [_bag(describe(tool)) for tool in tools]
        self.texts, self.shared_words = WordIndex.bm25(texts), WordIndex.overlap(texts)
        self.arguments = WordIndex.bm25([_bag(_describe_arguments(tool)) for tool in tools])
        self.names = WordIndex.coverage([_bag(spaced(tool.name)) for tool in tools])
        self.required_names = WordIndex.coverage([_bag(_required_names(tool)) for tool in tools])
        self.choices = WordIndex.coverage([_bag(" ".join(each.choices)) for each in required])


@dataclass(frozen=True, slots=True)
class _Key:
    """Hashes and compares without a Python call for each tool."""

    names: tuple[str, ...]
    descriptions: list[str] = field(hash=False)
    schemas: list[Mapping[str, Any]] = field(hash=False)


class Menus:
    """Bounded caches of indexed menus, and of the tools' embeddings."""

    def __init__(self, encoder: Encoder) -> None:
        self._vocabulary = encoder.vocabulary
        self._embed = lru_cache(maxsize=_CACHED_TOOLS)(encoder.encode)
        self._small = lru_cache(maxsize=_CACHED_SMALL_MENUS)(self._index)
        self._large = lru_cache(maxsize=_CACHED_LARGE_MENUS)(self._index)

    def of(self, tools: Sequence[Tool]) -> Menu:
        names = tuple([tool.name for tool in tools])
        cache = self._small if len(tools) <= _LARGEST_SMALL_MENU else self._large
        return cache(_Key(names, [t.description for t in tools], [t.parameters for t in tools]))

    def _index(self, key: _Key) -> Menu:
        tools = list(map(Tool, key.names, key.descriptions, key.schemas))
        foreign = sum(is_foreign(tool.description, self._vocabulary) for tool in tools)
        return Menu(tools, self._embed, foreign > len(tools) / 2)


def only_reads(name: str, description: str = "") -> bool:
    """A guess from its verb."""
    return not _READING.isdisjoint(split(spaced(name)) + split(description[:20])[:1])


def _takes_any_query(tool: Tool) -> bool:
    """Such a tool suits requests that share nothing with its description."""
    words = split(spaced(tool.name))
    named = not _SEARCHING.isdisjoint(words[:1]) or {"web", "search"} <= set(words)
    return named and bool(tool.parameters.get("properties"))


def _bag(text: str) -> Counter[str]:
    return Counter(stems(text[:MAX_CHARACTERS]))


def describe(tool: Tool) -> str:
    return f"{spaced(tool.name)}: {tool.description}"[:MAX_CHARACTERS]


def _describe_arguments(tool: Tool) -> str:
    properties = tool.parameters.get("properties")
    parts = []
    for name, schema in properties.items() if isinstance(properties, Mapping) else ():
        parts.append(spaced(str(name)))
        if isinstance(schema, Mapping):
            parts += (str(schema[key]) for key in ("description", "enum") if schema.get(key))
    return " ".join(parts)


def _required_names(tool: Tool) -> str:
    return spaced(str(tool.parameters.get("required") or ""))
