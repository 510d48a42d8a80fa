"""The few statistics that the commands need."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import NormalDist

_Z_ONE_SIDED = NormalDist().inv_cdf(0.95)
BANDS = 10
_POWER = 0.8
_EXACT_UP_TO = 1000
_SAWTOOTH = 10


def binomial_cdf(successes: int, trials: int, chance: float = 0.5) -> float:
    """The chance of at most this many successes."""
    if successes >= trials:
        return 1.0
    hit, miss, whole = math.log(chance), math.log1p(-chance), math.lgamma(trials + 1)
    terms = (
        whole - math.lgamma(k + 1) - math.lgamma(trials - k + 1) + k * hit + (trials - k) * miss
        for k in range(successes + 1)
    )
    return min(math.fsum(map(math.exp, terms)), 1.0)


def gain_upper_bound(wins: int, losses: int, rows: float) -> float:
    """A one-sided 95% upper bound on (wins - losses) / rows: Tango's score bound for pairs."""
    if not rows:
        return 1.0
    low, high = (wins - losses) / rows, 1.0
    for _ in range(40):
        gain = (low + high) / 2
        # The likeliest share of losses, were this the true gain, is the root of a quadratic.
        linear = (2 * rows - wins + losses) * gain - wins - losses
        root = math.sqrt(max(linear**2 + 8 * rows * losses * gain * (1 - gain), 0))
        variance = rows * ((root - linear) / (2 * rows) + gain * (1 - gain))
        if rows * gain - (wins - losses) > _Z_ONE_SIDED * math.sqrt(max(variance, 0)):
            high = gain
        else:
            low = gain
    return high


@cache
def disagreements_needed(win_share: float, level: float) -> int:
    """Decisive disagreements for 80% power, if the decision model wins this share (over half)."""
    z = NormalDist().inv_cdf
    spread = z(1 - level) / 2 + z(_POWER) * math.sqrt(win_share * (1 - win_share))
    trials = max(int((spread / (win_share - 0.5)) ** 2), 1)
    # Exact power rises in a sawtooth, so look a little beyond the first count that reaches it.
    candidate = trials
    while candidate < min(trials + _SAWTOOTH, _EXACT_UP_TO):
        losses = max(int((candidate - z(1 - level) * math.sqrt(candidate)) / 2) + 1, 0)
        while losses >= 0 and binomial_cdf(losses, candidate) > level:
            losses -= 1
        if binomial_cdf(losses, candidate, 1 - win_share) < _POWER:
            trials = candidate + 1
        candidate += 1
    return trials


def band_of(share: float) -> int:
    return min(int(share * BANDS + 1e-9), BANDS - 1)


def calibration_error(picks: Iterable[tuple[float, bool, float]]) -> float:
    """The mean gap of probability to accuracy by band, from (probability, right, weight)."""
    gaps: dict[int, float] = defaultdict(float)
    whole = 0.0
    for probability, is_right, weight in picks:
        gaps[band_of(probability)] += weight * (probability - is_right)
        whole += weight
    return sum(map(abs, gaps.values())) / whole


def quantile(ordered: Sequence[float], share: float) -> float:
    """The nearest-rank quantile of values that are sorted."""
    return ordered[max(math.ceil(share * len(ordered)) - 1, 0)]
