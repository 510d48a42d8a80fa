"""How often predictions are right, and how well their probabilities say so."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runnerup.analysis.summary import band_of
from runnerup.selection import Decision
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


def score(decisions: Sequence[Decision], expected: Sequence[str | None]) -> Scores:
    right = np.array([d.choice == tool for d, tool in zip(decisions, expected, strict=True)])
    top = np.array([d.probabilities[d.choice] for d in decisions])
    threshold = Settings().threshold
    forced = np.array([d.choice is not None and d.confidence >= threshold for d in decisions])
    gaps = np.bincount([band_of(share) for share in top], top - right)
    return Scores(
        steps=len(decisions),
        accuracy=float(right.mean()),
        calibration_error=float(np.abs(gaps).sum() / len(decisions)),
        forced=float(forced.mean()),
        wrongly_forced=float((forced & ~right).mean()),
    )
