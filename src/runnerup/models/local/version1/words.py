"""Matching by words, which catches the names and rare terms that an embedding blurs."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from runnerup.models.local.language import FUNCTION_WORDS

Array = NDArray[np.float64]

_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|[_.\-]+")
_WORD = re.compile(r"[^\W_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ings?|ies|ed|es|[esy])$")
_BM25_K1, _BM25_B = 1.2, 0.75
_LONGEST_WORD = 24


def spaced(name: str) -> str:
    """`getOrder_status` as `get Order status`."""
    return _BOUNDARY.sub(" ", name)


def split(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def stems(text: str) -> list[str]:
    """The words that carry meaning, with common English endings cut off."""
    return [_stem(word[:_LONGEST_WORD]) for word in split(text) if word not in FUNCTION_WORDS]


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)


class WordIndex:
    """Scores a text against every document in the time it takes to look its words up."""

    def __init__(self, size: int, weights: Iterable[tuple[str, int, float]]) -> None:
        self._size = size
        entries = sorted(weights)
        self._positions = np.array([position for _, position, _ in entries], dtype=np.intp)
        self._weights = np.array([weight for _, _, weight in entries])
        self._spans: dict[str, slice] = {}
        start = 0
        for word, count in Counter(word for word, _, _ in entries).items():
            self._spans[word] = slice(start, start + count)
            start += count

    @classmethod
    def bm25(cls, documents: Sequence[Counter[str]]) -> WordIndex:
        size = len(documents)
        mean_length = sum(words.total() for words in documents) / size or 1.0
        holders = Counter(word for words in documents for word in words)
        weights = []
        for position, words in enumerate(documents):
            saturation = _BM25_K1 * (1 - _BM25_B + _BM25_B * words.total() / mean_length)
            for word, count in words.items():
                rarity = math.log(1 + (size - holders[word] + 0.5) / (holders[word] + 0.5))
                weights.append(
                    (word, position, rarity * count * (_BM25_K1 + 1) / (count + saturation))
                )
        return cls(size, weights)

    @classmethod
    def coverage(cls, documents: Sequence[Counter[str]]) -> WordIndex:
        """Scores the share of each document's distinct words that the text has."""
        weights = (
            (word, position, 1 / len(words))
            for position, words in enumerate(documents)
            for word in words
        )
        return cls(len(documents), weights)

    @classmethod
    def overlap(cls, documents: Sequence[Counter[str]]) -> WordIndex:
        """Scores how many of the text's distinct words each document has."""
        weights = (
            (word, position, 1.0) for position, words in enumerate(documents) for word in words
        )
        return cls(len(documents), weights)

    def scores(self, words: Iterable[str]) -> Array:
        scores = np.zeros(self._size)
        for word in words:
            if span := self._spans.get(word):
                scores[self._positions[span]] += self._weights[span]
        return scores
