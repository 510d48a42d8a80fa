"""What the labelled decisions say of forcing, at each threshold."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace

from runnerup.records.labels.expected import Expected, accepts
from runnerup.records.traces.rows import Row
from runnerup.report.stats import binomial_cdf, gain_upper_bound
from runnerup.report.verdict.units import LOWEST_THRESHOLD, Units

THRESHOLDS = tuple(round(LOWEST_THRESHOLD + 0.05 * step, 2) for step in range(10))
LEVEL = 0.05 / len(THRESHOLDS)
WORTHWHILE_GAIN = 0.01
_FEWEST_IN_A_SAMPLE = 20


@dataclass(frozen=True, slots=True)
class Trial:
    """The paired test at one threshold."""

    threshold: float
    forced: int
    disagreements: int
    labelled: int
    wins: int
    losses: int
    p_value: float
    passes: bool
    gain: float | None
    """Right picks gained for each unit; `None` while no disagreement here is labelled."""
    gain_at_most: float


def gain_of(row: Row, expected: Expected) -> int:
    """1 where only the decision model is right, -1 where only the chat model is, or else 0."""
    return (row.choice in expected) - accepts(expected, row.first_called)


def run_trials(units: Units, expected: Mapping[str, Expected]) -> list[Trial]:
    """Every unit counts toward the test, but only representative ones toward the gain's size."""
    trials = _trials(units.rows, units.to_label, expected)
    if len(sample := units.representative) == len(units.rows):
        return trials
    sampled = set(sample)
    sizes = _trials(sample, [row for row in units.to_label if row in sampled], expected)
    return [
        replace(trial, gain=size.gain, gain_at_most=max(trial.gain_at_most, size.gain_at_most))
        for trial, size in zip(trials, sizes, strict=True)
    ]


def _trials(
    rows: list[Row], disagreements: list[Row], expected: Mapping[str, Expected]
) -> list[Trial]:
    count = len(rows)
    confidences = sorted(row.confidence for row in rows)
    contested = sorted(row.confidence for row in disagreements)
    answers = [
        (row.confidence, gain_of(row, expected[row.span_id]))
        for row in disagreements
        if row.span_id in expected
    ]
    trials = []
    for threshold in THRESHOLDS:
        above = len(contested) - bisect_left(contested, threshold)
        labelled = [gain for confidence, gain in answers if confidence >= threshold]
        wins, losses = labelled.count(1), labelled.count(-1)
        # Labels on a share of the disagreements are worth as much as that share of the units.
        worth = count * len(labelled) / above if above else count
        at_most = gain_upper_bound(wins + above - len(labelled), losses, count)  # If the rest won.
        if len(answers) >= _FEWEST_IN_A_SAMPLE:
            at_most = min(at_most, gain_upper_bound(wins, losses, worth))
        p_value = binomial_cdf(losses, wins + losses)
        trials.append(
            Trial(
                threshold=threshold,
                forced=count - bisect_left(confidences, threshold),
                disagreements=above,
                labelled=len(labelled),
                wins=wins,
                losses=losses,
                p_value=p_value,
                passes=p_value <= LEVEL,
                gain=(wins - losses) / worth if worth else None,
                gain_at_most=at_most,
            )
        )
    return trials
