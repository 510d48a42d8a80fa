"""What is learned of one agent: a linear model on top of the unfitted scores.

The order and the meaning of the inputs are a stored format: change them only with a new version.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from runnerup.models.local.fitted_file import FittedFile
from runnerup.models.local.session import Vector
from runnerup.models.local.version1.encoder import DIMENSIONS
from runnerup.models.local.version1.features import Reading
from runnerup.models.local.version1.unfitted import flattened, softmax
from runnerup.models.local.version1.words import Array, split
from runnerup.selection import Tool

Columns = NDArray[np.intp]
UNKNOWN = -1

_PHASES = ("opening", "follow_up", "after_result")
_CUES = (
    *("agrees", "answers", "declines", "closes", "wants_another", "asks", "requests", "affirms"),
    *("was_proposed", "was_asked", "was_reported"),
)
_FEATURES = (
    *("meaning", "words", "earlier_meaning", "lacks_identifier", "lacks_value", "given_value"),
    *("new_values", "just_completed", "called", "called_last", "repeats", "replies"),
    *("agreed_by_name", "agreed_to_change", "unconfirmed_change", "answered_to_read"),
    "answered_arguments",
)
_WORD_BUCKETS, _WAITS = 512, (1, 2, 3, 4, 5)
_LEAST_PROBABILITY = 1e-4
_STORED = np.dtype("<f2")
SHARED_SHAPE = (len(_PHASES), 1 + len(_FEATURES))


def situation_width(tools: int) -> int:
    return 3 * (DIMENSIONS + _WORD_BUCKETS + tools) + len(_CUES) + len(_PHASES) + len(_WAITS)


def situation(reading: Reading, columns: dict[str, int]) -> Vector:
    """The step's inputs, which each option weighs in its own way.

    Under one penalty on all weights, each factor says how much its part is trusted in advance.
    """
    after = reading.phase == "after_result"
    called = np.zeros((3, len(columns)))
    called[0, [columns[name] for name in reading.calls if name in columns]] = 0.3
    if reading.calls and reading.calls[-1] in columns:
        called[1 + after, columns[reading.calls[-1]]] = 0.5
    parts = (
        reading.request * (0 if after else 1.5),
        reading.request * (0.5 if after else 0),
        reading.history * 0.7,
        _hashed("" if after else reading.user_text) * 0.6,
        _hashed("" if after else reading.assistant_text) * 0.8,
        _hashed(reading.result_text) * 0.5,
        [0.6 * (getattr(reading.cues, cue) and not after) for cue in _CUES],
        [0.5 * (reading.phase == phase) for phase in _PHASES],
        [0.4 * (min(reading.requests_since_call, _WAITS[-1]) == wait) for wait in _WAITS],
        called.ravel(),
    )
    return np.concatenate(parts, dtype=np.float32)


def _hashed(text: str) -> Array:
    """Each bucket is shared by countless words, so its weight gives none of them away."""
    words = {"0" if word.isdigit() else word for word in split(text)}
    marks = np.zeros(_WORD_BUCKETS)
    marks[[zlib.crc32(word.encode()) % _WORD_BUCKETS for word in words]] = 1
    return marks / (np.linalg.norm(marks) or 1)


def phase_of(reading: Reading) -> int:
    return _PHASES.index(reading.phase)


def option_inputs(reading: Reading, unfitted: Array) -> Array:
    """A row for each option, which all options weigh alike. It starts with the unfitted score."""
    inputs = np.zeros((len(unfitted), SHARED_SHAPE[1]))
    inputs[:, 0] = np.log(unfitted + _LEAST_PROBABILITY)
    for column, name in enumerate(_FEATURES, 1):
        inputs[: reading.size, column] = reading.features.get(name, 0)
    return inputs


@dataclass(frozen=True)
class Head:
    """In the file, `shared` comes first, then `own`."""

    file: FittedFile

    def __post_init__(self) -> None:
        """Raises `ValueError` unless the weights fit the tools."""
        if not all(np.isfinite(part).all() for part in self._weights):
            raise ValueError

    @cached_property
    def _weights(self) -> tuple[Vector, Vector]:
        stored = np.frombuffer(self.file.weights, _STORED).astype(np.float32)
        shared, own = np.split(stored, [SHARED_SHAPE[0] * SHARED_SHAPE[1]])
        tools = len(self.file.tools)
        return shared.reshape(SHARED_SHAPE), own.reshape(situation_width(tools), tools + 1)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.file.tools)}

    def columns_of(self, tools: Sequence[Tool], tool_required: bool) -> Columns:
        """Where each option's weights are. "No tool" has the last column."""
        found = [self.columns[tool.name] if self.file.knows(tool) else UNKNOWN for tool in tools]
        return np.array(found if tool_required else [*found, len(self.columns)], np.intp)

    def scores(self, reading: Reading, unfitted: Array, columns: Columns) -> Array:
        """One for each known option."""
        shared, own = self._weights
        known = columns != UNKNOWN
        inputs = situation(reading, self.columns)
        used = np.flatnonzero(inputs)
        by_column = np.einsum("i,ij->j", inputs[used], own[used])
        alike = np.einsum("ij,j->i", option_inputs(reading, unfitted), shared[phase_of(reading)])
        scores: Array = alike[known] + by_column[columns[known]]
        return scores

    def probabilities(self, reading: Reading, unfitted: Array, tools: Sequence[Tool]) -> Array:
        """Tools that the file does not know keep their unfitted probability."""
        columns = self.columns_of(tools, reading.tool_required)
        known = columns != UNKNOWN
        if reading.phase not in self.file.phases or known.sum() < 2:
            return unfitted
        shares = softmax(self.scores(reading, unfitted, columns))
        if reading.is_foreign and not self.file.other_languages:
            shares = flattened(shares)
        probabilities = unfitted.copy()
        probabilities[known] = unfitted[known].sum() * shares
        return probabilities
