"""What is learned of one agent: a linear model on top of the trained network.

The order and the meaning of the inputs are a stored format: change them only with a new method.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from runnerup.models.local.facts import Layout
from runnerup.models.local.fitted_file import FittedFile
from runnerup.models.local.inputs import PHASES, Text
from runnerup.models.local.probabilities import softmax
from runnerup.models.local.reader import Reading
from runnerup.models.local.session import Array, Vector
from runnerup.selection import Step

Columns = NDArray[np.intp]
UNKNOWN = -1

_WORD_BUCKETS = 512
_WORD = re.compile(r"[^\W\d_]+|\d+|\?")
_LEAST_PROBABILITY = 1e-4
_STORED = np.dtype("<f2")


def _shapes(layout: Layout, tools: int) -> tuple[int, tuple[int, int]]:
    """Of the weights that all options share, and of each option's own."""
    facts = len(layout.step_facts) + len(layout.tool_facts) * tools
    shared = len(PHASES) * (1 + len(layout.tool_facts))
    return shared, (5 * layout.width + 3 * _WORD_BUCKETS + facts, tools + 1)


def situation(reading: Reading, columns: Mapping[str, int], layout: Layout) -> Vector:
    """The step's inputs, which each option weighs in its own way.

    Under one penalty on all weights, each factor says how much its part is trusted in advance.
    """
    conversation = reading.conversation
    slots, after = conversation.slots, conversation.phase == "after_result"
    embeddings = partial(_embeddings, reading, layout.width)
    topic, meaning = embeddings("request")
    earlier = ("previous_request", "older_request", "oldest_request")
    history = np.sum([0.7**age * embeddings(s)[1] for age, s in enumerate(earlier)], 0)
    called = np.zeros((len(reading.tool_facts), len(columns)))
    for flags, names in zip(called, reading.tool_facts, strict=True):
        flags[[columns[name] for name in names if name in columns]] = 1
    parts = (
        topic * (0 if after else 1.4),
        meaning * (0 if after else 1.0),
        meaning * (0.5 if after else 0),
        _unit(history) * 0.7,
        embeddings("reply")[1] * (0 if after else 0.5),
        _hashed(None if after else slots.request) * 0.7,
        _hashed(None if after else slots.reply) * 0.8,
        _hashed(slots.result) * 0.5,
        np.array(reading.step_facts) * 0.4,
        called.ravel() * 0.45,
    )
    return np.concatenate(parts, dtype=np.float32)


def _embeddings(reading: Reading, width: int, slot: str) -> Vector:
    """A text's topic, which is close to the base encoder's embedding, and its trained meaning."""
    summary = reading.summaries.get(slot)
    if summary is None:
        return np.zeros((2, width), np.float32)
    return summary[: 2 * width].reshape(2, width)


def _hashed(text: Text | None) -> Vector:
    """Each bucket is shared by countless words, so its weight gives none of them away."""
    words = _WORD.findall(text.content.casefold()) if text else []
    marks = np.zeros(_WORD_BUCKETS, np.float32)
    marks[[zlib.crc32(b"0" if w.isdigit() else w.encode()) % _WORD_BUCKETS for w in words]] = 1
    return _unit(marks)


def _unit(vector: Vector) -> Vector:
    return vector / np.float32(np.linalg.norm(vector) or 1)


def option_inputs(step: Step, reading: Reading, unfitted: Array) -> Vector:
    """A row for each option, which all options weigh alike.

    It starts with the unfitted score, in the column for this kind of step.
    """
    tools = len(step.tools)
    by_phase = np.zeros((len(unfitted), 1 + len(reading.tool_facts), len(PHASES)), np.float32)
    current = by_phase[:, :, PHASES.index(reading.conversation.phase)]
    current[:, 0] = np.log(unfitted + _LEAST_PROBABILITY)
    for flag, names in enumerate(reading.tool_facts, 1):
        current[:tools, flag] = [tool.name in names for tool in step.tools] if names else 0
    return by_phase.reshape(len(unfitted), -1)


@dataclass(frozen=True)
class Head:
    """In the file, the weights that all options share come first, then each option's own."""

    file: FittedFile
    layout: Layout

    @classmethod
    def of(
        cls,
        blank: FittedFile,
        layout: Layout,
        shared: Array | None = None,
        own: Array | None = None,
    ) -> Head:
        """Fill in a file's weights, with zeros by default."""
        shared_shape, own_shape = _shapes(layout, len(blank.tools))
        shared = np.zeros(shared_shape) if shared is None else shared
        own = np.zeros(own_shape) if own is None else own
        packed = np.concatenate([shared, own.ravel()]).astype(_STORED).tobytes()
        return cls(replace(blank, weights=packed), layout)

    def __post_init__(self) -> None:
        """Raises `ValueError` unless the weights fit the tools."""
        if not all(np.isfinite(part).all() for part in self._weights):
            raise ValueError

    @cached_property
    def _weights(self) -> tuple[Vector, Vector]:
        stored = np.frombuffer(self.file.weights, _STORED).astype(np.float32)
        shared, own_shape = _shapes(self.layout, len(self.file.tools))
        return stored[:shared], stored[shared:].reshape(own_shape)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.file.tools)}

    def columns_of(self, step: Step) -> Columns:
        """Where each option's weights are. "No tool" has the last column."""
        found = [self.columns[t.name] if self.file.knows(t) else UNKNOWN for t in step.tools]
        return np.array(found if step.tool_required else [*found, len(self.columns)], np.intp)

    def scores(self, step: Step, reading: Reading, unfitted: Array, columns: Columns) -> Array:
        """One for each known option."""
        shared, own = self._weights
        known = columns != UNKNOWN
        # Unlike `@`, einsum wakes no pool of BLAS threads.
        by_column = np.einsum("i,ij->j", situation(reading, self.columns, self.layout), own)
        alike = np.einsum("ij,j->i", option_inputs(step, reading, unfitted), shared)
        scores: Array = (alike[known] + by_column[columns[known]]).astype(float)
        return scores

    def probabilities(self, step: Step, reading: Reading, unfitted: Array) -> Array:
        """Tools that the file does not know keep their unfitted probability."""
        columns = self.columns_of(step)
        known = columns != UNKNOWN
        if reading.conversation.phase not in self.file.phases or known.sum() < 2:
            return unfitted
        probabilities = unfitted.copy()
        shares = softmax(self.scores(step, reading, unfitted, columns))
        probabilities[known] = unfitted[known].sum() * shares
        return probabilities
