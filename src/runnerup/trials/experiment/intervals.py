"""The difference between two arms, with an interval that counts a message once."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

LEVEL = 0.95


@dataclass(frozen=True, slots=True)
class Difference:
    difference: float
    low: float | None
    high: float | None
    """`None` where one message is all there is."""
    messages: int


def paired_difference(
    differences: Iterable[tuple[str, float]], *, of_shares: bool
) -> Difference | None:
    """The mean of (message, difference) pairs, with Student's interval on clustered errors."""
    clusters: dict[str, list[float]] = defaultdict(list)
    for message, difference in differences:
        clusters[message].append(difference)
    count, runs = len(clusters), sum(map(len, clusters.values()))
    if not count:
        return None
    mean = math.fsum(map(math.fsum, clusters.values())) / runs
    if count == 1:
        return Difference(mean, None, None, count)
    squares = math.fsum((sum(held) - mean * len(held)) ** 2 for held in clusters.values())
    if of_shares:
        # Half a message won and half a one lost, after Agresti and Min: seeing no difference
        # in a few messages does not prove that there is none.
        squares += (runs / count) ** 2
    margin = t_quantile(count - 1) * math.sqrt(squares * count / (count - 1)) / runs
    limit = 1.0 if of_shares else math.inf
    return Difference(mean, max(mean - margin, -limit), min(mean + margin, limit), count)


@cache
def t_quantile(freedom: int) -> float:
    """The t within which, either way, lies `LEVEL` of Student's distribution."""
    # With t = sqrt(freedom) * tan(angle), the density is a power of the angle's cosine.
    scale = 2 * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2))
    step = 1e-4 / math.sqrt(freedom)
    angle = mass = 0.0
    while mass < LEVEL:
        mass += scale / math.sqrt(math.pi) * math.cos(angle + step / 2) ** (freedom - 1) * step
        angle += step
    return math.sqrt(freedom) * math.tan(angle)
