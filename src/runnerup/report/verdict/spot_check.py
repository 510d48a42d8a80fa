"""A model's labels may only propose a threshold. A few labels from a person decide it.

A labeller that always sides with the decision model tells nothing, so the person's labels must
carry the test alone. They are few because one threshold is tested, and the test stops early.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from runnerup.records.labels.matching import Matched
from runnerup.report.verdict.evidence import Trial, gain_of, run_trials
from runnerup.report.verdict.units import Units

MOST_LABELS = 36
SPOT_CHECK_LEVEL = 0.05
_SHORT = 24
_FEWEST_AT_FIRST, _FEWEST_MORE = 10, 4
_WIN_SHARES = (0.6, 0.7, 0.8, 0.9)
_LABELLERS_WEIGHT = 8

Status = Literal["open", "confirmed", "contradicted"]


@dataclass(frozen=True, slots=True)
class SpotCheck:
    threshold: float
    proposed: bool
    """Whether the labels say to gate at this threshold. If not, the check is optional."""
    status: Status
    labelled: int
    wins: int
    losses: int
    p_value: float
    to_label: list[str]
    """The span ids to give the person next."""


def sequential_p_value(wins: float, losses: float) -> float:
    """For a sign test that may be looked at after every label.

    It is one over a likelihood ratio, averaged over some shares of wins. If wins are no likelier
    than losses, that ratio ever reaches 20 at most one time in 20 (Ville's inequality).
    """
    logs = [wins * math.log(2 * p) + losses * math.log(2 * (1 - p)) for p in _WIN_SHARES]
    top = max(logs)
    log_ratio = top + math.log(sum(math.exp(log - top) for log in logs) / len(logs))
    return math.exp(-max(log_ratio, 0))


def spot_check(units: Units, labels: Matched) -> SpotCheck:
    trials = run_trials(units, labels.expected)
    # The model's own labels come first, or the threshold would chase the person's luck.
    its_own = run_trials(units, Matched(by_model=labels.by_model).expected)
    still_ahead = {trial.threshold for trial in trials if trial.wins > trial.losses}
    proposal = _best(its_own) or _best(trials)
    claim = proposal or trials[0]
    # Rows that the model abstained on, or saw no winner in, are drawn too: it may hide losses so.
    queue = [row for row in units.to_label if row.confidence >= claim.threshold]
    done = takewhile(lambda row: row.span_id in labels.by_person, queue)
    gains = [gain_of(row, labels.by_person[row.span_id]) for row in done]
    wins, losses = gains.count(1), gains.count(-1)
    p_value = sequential_p_value(wins, losses)
    passes = p_value <= SPOT_CHECK_LEVEL
    is_overruled = proposal is not None and claim.threshold not in still_ahead
    wanted = 0 if passes or is_overruled else _labels_wanted(proposal, gains)
    to_label = [row.span_id for row in queue if row.span_id not in labels.by_person][:wanted]
    status: Status = (
        "confirmed" if passes == bool(proposal) and not is_overruled else "contradicted"
    )
    return SpotCheck(
        threshold=claim.threshold,
        proposed=bool(proposal),
        status="open" if to_label else status,
        labelled=len(gains),
        wins=wins,
        losses=losses,
        p_value=p_value,
        to_label=to_label,
    )


def _best(trials: Sequence[Trial]) -> Trial | None:
    """The most wins net of losses, among thresholds that a short check could confirm."""

    def merit(trial: Trial) -> tuple[int, int, float]:
        return -max(_labels_to_confirm(trial), _SHORT), trial.wins - trial.losses, trial.threshold

    return max((trial for trial in trials if trial.passes), key=merit, default=None)


def _labels_wanted(proposal: Trial | None, gains: Sequence[int]) -> int:
    wins, losses, room = gains.count(1), gains.count(-1), MOST_LABELS - len(gains)
    first_batch = _FEWEST_AT_FIRST - len(gains)
    is_hopeless = room <= 0 or sequential_p_value(wins + room, losses) > SPOT_CHECK_LEVEL
    if is_hopeless or (wins <= losses and first_batch <= 0):
        return 0
    likely = _labels_to_confirm(proposal, gains) if proposal else 0
    return min(max(likely, first_batch, _FEWEST_MORE), room)


def _labels_to_confirm(claim: Trial, gains: Sequence[int] = ()) -> int:
    """How many more, if they fall like the person's so far and the labeller's."""
    wins, losses = gains.count(1), gains.count(-1)
    weight, whole = _LABELLERS_WEIGHT / max(claim.labelled, 1), len(gains) + _LABELLERS_WEIGHT
    win_rate = (wins + weight * claim.wins) / whole
    loss_rate = (losses + weight * claim.losses) / whole
    for more in range(1, MOST_LABELS):
        if (
            sequential_p_value(wins + more * win_rate, losses + more * loss_rate)
            <= SPOT_CHECK_LEVEL
        ):
            return more
    return MOST_LABELS
