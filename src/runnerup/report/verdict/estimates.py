"""How many more labels a verdict may take."""

from __future__ import annotations

import math
from collections.abc import Sequence

from runnerup.report.stats import disagreements_needed, gain_upper_bound
from runnerup.report.verdict.evidence import LEVEL, WORTHWHILE_GAIN, Trial

_HOPED_WIN_SHARE, _HOPE_WEIGHT = 0.8, 4
_SLIGHTEST_WIN_SHARE = 0.6
_FEWEST_MORE = 10
_MOST_TIMES = 50


def labels_needed(trials: Sequence[Trial], leader: Trial | None, units: int) -> int:
    """`leader` is the trial nearest to passing, if forcing is ahead in any."""
    in_all = _labels_to_pass(leader, trials[0]) if leader else _labels_to_rule_out(trials, units)
    needed = max(in_all - trials[0].labelled, _FEWEST_MORE)
    return round(needed, 2 - len(str(needed)))


def _labels_to_pass(best: Trial, widest: Trial) -> int:
    """Labels in all for a fair chance of a verdict, if later ones are like these."""
    # Starts from the share that is assumed with no labels, so that a short streak moves it little.
    decisive = best.wins + best.losses
    blended = (best.wins + _HOPED_WIN_SHARE * _HOPE_WEIGHT) / (decisive + _HOPE_WEIGHT)
    share = max(round(blended, 2), _SLIGHTEST_WIN_SHARE)
    return math.ceil(disagreements_needed(min(share, 0.99), LEVEL) * widest.labelled / decisive)


def _labels_to_rule_out(trials: Sequence[Trial], units: int) -> int:
    """The same where forcing is nowhere ahead: until the bound on its gain is low enough."""
    widest = trials[0]
    if not widest.labelled:
        return disagreements_needed(_HOPED_WIN_SHARE, LEVEL)
    worth = units * widest.labelled / widest.disagreements
    for times in range(2, _MOST_TIMES):
        bounds = (gain_upper_bound(times * t.wins, times * t.losses, times * worth) for t in trials)
        if max(bounds) < WORTHWHILE_GAIN:
            break
    return times * widest.labelled
