"""How often predictions are right, and how well their probabilities say so."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runnerup.records.labels.expected import Expected
from runnerup.report.stats import calibration_error
from runnerup.selection import Decision, option_name
from runnerup.settings import Settings


@dataclass(frozen=True, slots=True)
class Scores:
    steps: int
    accuracy: float
    calibration_error: float
    """The expected gap between the top probability and the accuracy, over ten bins."""
    forced: float
    """The share of steps with a tool picked at the default threshold or above."""
    wrongly_forced: float


def score(decisions: Sequence[Decision], expected: Sequence[Expected]) -> Scores:
    pairs = zip(decisions, expected, strict=True)
    right = np.array([option_name(decision.choice) in names for decision, names in pairs])
    top = [d.probabilities[d.choice] for d in decisions]
    threshold = Settings().threshold
    forced = np.array([d.choice is not None and d.confidence >= threshold for d in decisions])
    return Scores(
        steps=len(decisions),
        accuracy=float(right.mean()),
        calibration_error=calibration_error(
            zip(top, right.tolist(), [1.0] * len(top), strict=True)
        ),
        forced=float(forced.mean()),
        wrongly_forced=float((forced & ~right).mean()),
    )
