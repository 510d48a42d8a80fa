"""From the network's scores to probabilities that can be believed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from runnerup.models.local.session import Array

Calibration = Mapping[str, Sequence[float]]
"""For each kind of step, the constants of `calibrated`."""

# Enough to keep the ranking, since names and numbers read the same in any language.
_UNREADABLE_SHARE = 0.1


def softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Array = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def calibrated(scores: Array, constants: Sequence[float], *, tool_required: bool = False) -> Array:
    """`scores` ends with that of no tool, which is dropped where a tool is required."""
    sharpness, no_tool_shift = constants
    options = scores[:-1] if tool_required else np.append(scores[:-1], scores[-1] + no_tool_shift)
    return softmax(sharpness * options)


def flattened(probabilities: Array) -> Array:
    return _UNREADABLE_SHARE * probabilities + (1 - _UNREADABLE_SHARE) / len(probabilities)
