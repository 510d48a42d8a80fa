"""Telling a change in the choices from the chat model's noise.

Two tests share a false-alarm rate of 1 in 50. One counts the cases that never return to an earlier
choice, and sees a few that broke. The other pairs every case's first run with its earlier runs,
and sees many that got a little worse.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from runnerup.records.labels.expected import Expected, accepts
from runnerup.report.stats import binomial_cdf
from runnerup.trials.runner.choices import AND

Verdict = Literal["better", "same", "worse", "changed"]
FAILING = ("worse", "changed")

BASELINE_RUNS = 5
MOST_RUNS = 20
_FEWEST_RUNS_OF_A_FLIP = 5
_FLIPS_LEVEL = 0.01
_FIRST_RUNS_LEVEL = 0.005  # Each for the cases with a label and for those without.


@dataclass(eq=False, slots=True)
class Case:
    message: str
    before: list[str]
    expected: Expected = ()
    after: list[str] = field(default_factory=list)
    span_id: str = ""
    """Of a recorded step."""

    @property
    def has_flipped(self) -> bool:
        return set(self.before).isdisjoint(self.after)

    @property
    def gain(self) -> int:
        """1 if it went from mostly wrong to right, and -1 for the reverse."""
        return round(self.share_right(self.after) - self.share_right(self.before))

    def share_right(self, choices: Sequence[str]) -> float:
        return sum(accepts(self.expected, choice.split(AND)) for choice in choices) / len(choices)


@dataclass(frozen=True, slots=True)
class Comparison:
    verdict: Verdict
    cases: Sequence[Case]
    flipped: list[Case]


def compare(cases: Sequence[Case], run_again: Callable[[Sequence[Case]], None]) -> Comparison:
    """Each case has had its first run. `run_again` adds one more to each case that it is given."""
    overall = _verdict_on_first_runs(cases)
    flipped = differed = [case for case in cases if case.has_flipped]
    earlier_runs = min(len(case.before) for case in cases)
    runs = 1

    def is_beyond_chance(flips: int) -> bool:
        chance = _chance_of_a_flip(earlier_runs, runs)
        return flips > 0 and 1 - binomial_cdf(flips - 1, len(cases), chance) <= _FLIPS_LEVEL

    verdict: Verdict = "same"
    while flipped and runs < MOST_RUNS:
        run_again(flipped)
        runs += 1
        flipped = [case for case in flipped if case.has_flipped]
        gains = Counter(case.gain for case in flipped)
        broke, fixed = gains[-1], gains[1]
        unlabelled = sum(not case.expected for case in flipped)
        evidence = (broke if broke > fixed else 0, unlabelled, fixed if fixed > broke else 0)
        verdict = _verdict(*map(is_beyond_chance, evidence))
        is_clear = all(is_beyond_chance(flips) for flips in (*evidence, len(flipped)) if flips)
        if runs >= _FEWEST_RUNS_OF_A_FLIP and (is_clear or {verdict, overall} & {*FAILING}):
            break
    found = (verdict, overall)
    verdict = _verdict("worse" in found, "changed" in found, "better" in found)
    return Comparison(verdict, cases, flipped or (differed if verdict != "same" else []))


def _verdict(is_worse: bool, has_changed: bool, is_better: bool) -> Verdict:
    return "worse" if is_worse else "changed" if has_changed else "better" if is_better else "same"


@cache
def _chance_of_a_flip(before: int, after: int) -> float:
    """At most, for an unchanged case that wavers between two choices at any odds."""
    odds = [step / 200 for step in range(1, 200)]
    return max(p**before * (1 - p) ** after + (1 - p) ** before * p**after for p in odds)


def _verdict_on_first_runs(cases: Sequence[Case]) -> Verdict:
    right, unusual = [], []
    for case in cases:
        runs = [case.after[0], *case.before]
        if len(set(runs)) == 1:
            continue
        if case.expected:
            right.append([bool(case.share_right([choice])) for choice in runs])
        else:
            counts = Counter(runs)
            unusual.append([counts[choice] < max(counts.values()) for choice in runs])
    wrong = [[not is_right for is_right in runs] for runs in right]
    return _verdict(*map(_first_stands_out, (wrong, unusual, right)))


def _first_stands_out(marks: Sequence[Sequence[bool]]) -> bool:
    """An exact permutation test: with no change, a case's new run is like any other of its runs."""
    mixed = [runs for runs in marks if any(runs) and not all(runs)]
    chance_of_count = [1.0]
    for runs in mixed:
        share = sum(runs) / len(runs)
        pairs = zip([*chance_of_count, 0.0], [0.0, *chance_of_count], strict=True)
        chance_of_count = [same * (1 - share) + one_less * share for same, one_less in pairs]
    return sum(chance_of_count[sum(runs[0] for runs in mixed) :]) <= _FIRST_RUNS_LEVEL
