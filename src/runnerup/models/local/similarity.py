"""Scores each tool by its meaning and its words, against a fixed score for "no tool"."""

from __future__ import annotations

import math
import re
from collections import Counter
from functools import lru_cache

import numpy as np

from runnerup.models.local.encoder import MAX_CHARACTERS, Encoder
from runnerup.selection import Decision, Step, Tool

_COSINE_WEIGHT = 11.0
_BM25_WEIGHT = 0.7
_NO_TOOL_SCORE = 4.4
_BM25_K1, _BM25_B = 1.2, 0.75
_CACHED_TOOLS = 4096


class SimilarityModel:
    identity = "local similarity 1"

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._tool_vector = lru_cache(maxsize=_CACHED_TOOLS)(encoder.encode)

    def decide(self, step: Step, deadline: float) -> Decision:
        message = step.user_text[:MAX_CHARACTERS]
        texts = [_describe(tool) for tool in step.tools]
        cosines = np.stack([self._tool_vector(t) for t in texts]) @ self._encoder.encode(message)
        scores = _COSINE_WEIGHT * cosines + _BM25_WEIGHT * np.log1p(_bm25(message, texts))
        if not step.tool_required:
            scores = np.append(scores, _NO_TOOL_SCORE)
        weights = np.exp(scores - scores.max())
        probabilities = (weights / weights.sum()).tolist()
        return Decision.from_probabilities(dict(zip(step.options, probabilities, strict=True)))


def _describe(tool: Tool) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.\-]+", " ", tool.name)
    return f"{name}: {tool.description}"[:MAX_CHARACTERS]


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.lower()))


def _bm25(message: str, texts: list[str]) -> list[float]:
    documents = [_words(text) for text in texts]
    mean_length = sum(words.total() for words in documents) / len(documents) or 1.0
    scores = [0.0] * len(documents)
    for word in _words(message):
        holders = [position for position, words in enumerate(documents) if word in words]
        rarity = math.log(1 + (len(documents) - len(holders) + 0.5) / (len(holders) + 0.5))
        for position in holders:
            count, length = documents[position][word], documents[position].total()
            saturation = _BM25_K1 * (1 - _BM25_B + _BM25_B * length / mean_length)
            scores[position] += rarity * count * (_BM25_K1 + 1) / (count + saturation)
    return scores
