"""Chooses the constants that turn scores into probabilities, on cases that training never saw."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from runnerup.models.local.inputs import PHASES
from runnerup.models.local.probabilities import softmax
from runnerup.models.local.reader import Reading
from training.cases import Case

_SHARPNESS = np.arange(0.3, 1.3, 0.025)
_NO_TOOL_SHIFTS = np.arange(-2, 2.1, 0.125)
_THRESHOLD = 0.7
_MOST_WRONGLY_FORCED = 0.02
"""On each development source. Other sources will be worse, so this leaves them some room."""
_FEWEST_CASES = 30
_ABSENT = -1e4


def calibrate(cases: Sequence[Case], readings: Sequence[Reading]) -> dict[str, list[float]]:
    """The likeliest constants, with each source counting alike, that seldom force a wrong tool."""
    groups = {phase: defaultdict(list) for phase in PHASES}
    for case, reading in zip(cases, readings, strict=True):
        groups[reading.conversation.phase][case.source].append((case, reading))
    return {
        phase: _best([_Source(found) for found in sources.values() if len(found) >= _FEWEST_CASES])
        for phase, sources in groups.items()
    }


class _Source:
    """Its cases' scores in one table. "No tool" comes first, and short menus are padded."""

    def __init__(self, found: list[tuple[Case, Reading]]) -> None:
        self.sizes = np.array([len(reading.scores) for _, reading in found])
        self.scores = np.full((len(found), self.sizes.max()), _ABSENT)
        self.right = np.zeros(self.scores.shape, bool)
        for row, (case, reading) in enumerate(found):
            size = self.sizes[row]
            self.scores[row, :size] = np.roll(reading.scores, 1)
            self.right[row, :size] = np.roll([o in case.right for o in case.step.options], 1)

    def _probabilities(self, sharpness: float, shift: float) -> np.ndarray:
        return softmax(sharpness * (self.scores + shift * (np.arange(self.sizes.max()) == 0)))

    def loss(self, sharpness: float, shift: float) -> float:
        return -np.log((self._probabilities(sharpness, shift) * self.right).sum(1)).mean()

    def wrongly_forced(self, sharpness: float, shift: float) -> float:
        probabilities = self._probabilities(sharpness, shift)
        picks = probabilities.argmax(1)
        confidence = (self.sizes * probabilities.max(1) - 1) / (self.sizes - 1)
        wrong = ~self.right[np.arange(len(picks)), picks]
        return (wrong & (picks > 0) & (confidence >= _THRESHOLD)).mean()


def _best(sources: list[_Source]) -> list[float]:
    """The shift moves picks, so likelihood alone sets it. Caution only lowers the sharpness."""
    likeliest, shift = min(
        product(_SHARPNESS, _NO_TOOL_SHIFTS),
        key=lambda constants: sum(source.loss(*constants) for source in sources),
    )
    safe = [
        sharpness
        for sharpness in _SHARPNESS[likeliest >= _SHARPNESS]
        if all(s.wrongly_forced(sharpness, shift) <= _MOST_WRONGLY_FORCED for s in sources)
    ]
    return [round(float(max(safe, default=_SHARPNESS[0])), 3), float(shift)]
