"""The model as shipped: which tool is meant, and whether to call it now.

A tool's probability is the product of three terms, each linear in a few features: that it is the
closest, that it is relevant at all, and that it is ready to be called. The rest goes to no tool.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from importlib.resources import files

import numpy as np

from runnerup.models.local.version1.features import Features, Reading
from runnerup.models.local.version1.words import Array

Weights = Mapping[str, float]
Parameters = Mapping[str, Mapping[str, Weights]]
"""By phase, then by term: `closest`, `relevant` and `ready`."""

# In mid-conversation, agents differ on when to ask first, and no feature shows that. So half of a
# tool's lead beyond even odds goes to no tool.
_EVEN_ODDS, _LEAD_KEPT = 0.5, 0.5
# Enough to keep the ranking, since names and numbers read the same in any language.
_FOREIGN_SHARE = 0.1


def shipped_parameters() -> Parameters:
    parameters: Parameters = json.loads((files(__package__) / "parameters.json").read_bytes())
    return parameters


def sigmoid(scores: Array) -> Array:
    shares: Array = 1 / (1 + np.exp(-np.clip(scores, -30, 30)))
    return shares


def softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Array = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def flattened(probabilities: Array) -> Array:
    return _FOREIGN_SHARE * probabilities + (1 - _FOREIGN_SHARE) / len(probabilities)


def unfitted_probabilities(reading: Reading, parameters: Parameters) -> Array:
    """One for each of the step's options."""
    closest, relevant, ready = (
        _score(reading.features, parameters[reading.phase][term], reading.size)
        for term in ("closest", "relevant", "ready")
    )
    tools = softmax(closest)
    if not reading.tool_required:
        tools = tools * sigmoid(relevant) * sigmoid(ready)
    if reading.phase != "opening":
        tools = np.minimum(tools, _EVEN_ODDS + _LEAD_KEPT * (tools - _EVEN_ODDS))
    rest = max(1 - float(tools.sum()), 0.0)
    options = tools + rest / len(tools) if reading.tool_required else np.append(tools, rest)
    return flattened(options) if reading.is_foreign else options


def _score(features: Features, weights: Weights, size: int) -> Array:
    scores = np.zeros(size)
    for name, weight in weights.items():
        if (value := features[name]) is not False:
            scores += weight * value
    return scores
