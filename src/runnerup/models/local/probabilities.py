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


def calibrated(
    scores: Array, sharpness: float, shift: float, doubt: float = 0, *, tool_required: bool = False
) -> Array:
    """`scores` ends with that of no tool, which is dropped where a tool is required.

    `shift` favours no tool. `doubt` draws the odds of any call toward even, since the model knows
    better which tool than whether to call one.
    """
    tools, no_tool = sharpness * scores[:-1], sharpness * (scores[-1] + shift)
    if tool_required:
        return softmax(tools)
    return softmax(np.append(tools, no_tool + doubt * (np.logaddexp.reduce(tools) - no_tool)))


def flattened(probabilities: Array) -> Array:
    return _UNREADABLE_SHARE * probabilities + (1 - _UNREADABLE_SHARE) / len(probabilities)
