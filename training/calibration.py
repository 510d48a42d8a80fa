"""Chooses the constants that turn scores into probabilities, on cases that training never saw."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from runnerup.models.local.inputs import PHASES
from runnerup.models.local.probabilities import softmax
from runnerup.models.local.reader import Reading
from training.cases import Case

_SHARPNESS = np.arange(0.3, 1.5, 0.05)
_NO_TOOL_SHIFTS = np.arange(-2, 2.1, 0.125)
_NO_TOOL_DOUBTS = np.arange(0, 0.7, 0.1)
_FORCED, _MOST_WRONGLY_FORCED = 0.7, 0.02
"""On each development source. Other sources will be worse, so this leaves them some room."""
_SUSPICIOUS, _MOST_WRONGLY_SUSPICIOUS = 0.6, 0.03
"""Over all the sources. At this confidence the report lists an opening call that disagrees."""
_FEWEST_CASES = 100
_ABSENT = -1e4


def calibrate(cases: Sequence[Case], readings: Sequence[Reading]) -> tuple[dict, float]:
    """The likeliest constants that are seldom sure and wrong, and their loss.

    Each source counts alike. One whose answer never varies is left out, since it would reward a
    model that always gives that answer.
    """
    groups = {phase: defaultdict(list) for phase in PHASES}
    for case, reading in zip(cases, readings, strict=True):
        groups[reading.conversation.phase][case.source].append((case, reading))
    calibration, losses = {}, []
    for phase, by_source in groups.items():
        sources = [
            _Source(found)
            for found in by_source.values()
            if len(found) >= _FEWEST_CASES and len({case.right for case, _ in found}) > 1
        ]
        calibration[phase] = _best(sources, _MOST_WRONGLY_SUSPICIOUS if phase == "opening" else 1)
        losses += [source.loss(*calibration[phase]) for source in sources]
    return calibration, float(np.mean(losses))


class _Source:
    """Its cases' scores in one table, so that `calibrated` is worked out for all at once."""

    def __init__(self, found: list[tuple[Case, Reading]]) -> None:
        self.sizes = np.array([len(reading.scores) for _, reading in found])
        self._no_tool = np.array([reading.scores[-1] for _, reading in found])
        self._needs_none = np.array([None in case.right for case, _ in found])
        self._scores = np.full((len(found), self.sizes.max() - 1), _ABSENT)
        self._right = np.zeros(self._scores.shape, bool)
        for row, (case, reading) in enumerate(found):
            tools = case.step.tools
            self._scores[row, : len(tools)] = reading.scores[:-1]
            self._right[row, : len(tools)] = [tool.name in case.right for tool in tools]
        self._among_tools = {}
        self._weights = np.ones(len(found))
        if found[0][1].conversation.phase == "after_result":
            # Real agents go on to another call about half the time, whatever a source's share is.
            answers = self._needs_none.mean()
            self._weights = np.where(self._needs_none, 1 - answers, answers)

    def _chances(self, sharpness: float, shift: float, doubt: float):
        """Of no tool, of the best tool, and of the right tools."""
        if sharpness not in self._among_tools:
            shares = softmax(sharpness * self._scores)
            total = np.logaddexp.reduce(sharpness * self._scores, axis=1)
            self._among_tools[sharpness] = total, shares.max(1), (shares * self._right).sum(1)
        total, best, right = self._among_tools[sharpness]
        call = 1 / (1 + np.exp((1 - doubt) * (sharpness * (self._no_tool + shift) - total)))
        return 1 - call, call * best, call * right

    def loss(self, *constants: float) -> float:
        no_tool, _, right = self._chances(*constants)
        return -np.average(np.log(right + no_tool * self._needs_none), weights=self._weights)

    def sure_and_wrong(self, threshold: float, *constants: float) -> tuple[float, float]:
        """The shares of cases with a wrong tool, and with a wrong "no tool", at that confidence."""
        no_tool, best, _ = self._chances(*constants)
        sure = (threshold * (self.sizes - 1) + 1) / self.sizes
        wrong_tool = ~self._right[np.arange(len(best)), self._scores.argmax(1)]
        return (wrong_tool & (best >= sure)).mean(), (~self._needs_none & (no_tool >= sure)).mean()


def _best(sources: list[_Source], most_listed: float) -> list[float]:
    """The shift moves picks, so likelihood alone sets it. Caution only lowers the sharpness."""

    def is_safe(*constants: float) -> bool:
        forced = max(source.sure_and_wrong(_FORCED, *constants)[0] for source in sources)
        listed = np.mean([sum(each.sure_and_wrong(_SUSPICIOUS, *constants)) for each in sources])
        return forced <= _MOST_WRONGLY_FORCED and listed <= most_listed

    likeliest, *others = min(
        product(_SHARPNESS, _NO_TOOL_SHIFTS, _NO_TOOL_DOUBTS),
        key=lambda constants: sum(source.loss(*constants) for source in sources),
    )
    safe = [each for each in _SHARPNESS[likeliest >= _SHARPNESS] if is_safe(each, *others)]
    return [round(float(each), 3) for each in (max(safe, default=_SHARPNESS[0]), *others)]
