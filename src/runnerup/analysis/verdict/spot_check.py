"""A model's labels may only propose a threshold. A few labels from a person decide it.

A labeller that always sides with the decision model tells nothing, so the person's labels must
carry the test alone. They are few because one threshold is tested, and the test stops early.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from runnerup.analysis.labels.expected import Expected
from runnerup.analysis.labels.matching import Matched, ModelLabel
from runnerup.analysis.verdict.evidence import Trial, Units, gain_of, run_trials

MOST_LABELS = 36
SPOT_CHECK_LEVEL = 0.05
_SHORT = 24
_FEWEST_AT_FIRST, _FEWEST_MORE = 10, 4
_WIN_SHARES = (0.6, 0.7, 0.8, 0.9)
_LABELLERS_WEIGHT = 8


@dataclass(frozen=True, slots=True)
class SpotCheck:
    threshold: float
    proposed: bool
    """Whether the labels say to gate at this threshold. If not, the check is optional."""
    status: Literal["open", "confirmed", "contradicted"]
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


def spot_check(
    units: Units,
    trials: Sequence[Trial],
    expected: Mapping[str, Expected],
    by_model: Mapping[str, ModelLabel],
) -> SpotCheck:
    """`trials` are those of `expected`, where a person's labels have replaced the model's."""
    modelled = {span_id: label.expected for span_id, label in by_model.items() if label.expected}
    # The threshold is picked as if the person had corrected nothing, or it would chase their luck.
    uncorrected = run_trials(units, {**expected, **modelled})
    passing = [own for own, trial in zip(uncorrected, trials, strict=True) if trial.passes]
    claim = max(passing, key=_merit, default=uncorrected[0])
    by_person = Matched.of(expected, by_model).by_person
    # Rows that the model abstained on, or saw no winner in, are drawn too: it may hide losses so.
    queue = [row for row in units.to_label if row.confidence >= claim.threshold]
    done = takewhile(lambda row: row.span_id in by_person, queue)
    gains = [gain_of(row, by_person[row.span_id]) for row in done]
    labelled, wins, losses = len(gains), gains.count(1), gains.count(-1)
    p_value = sequential_p_value(wins, losses)
    wanted = _FEWEST_AT_FIRST - labelled
    if wins > losses or (passing and wanted > 0):
        wanted = max(_labels_to_confirm(claim, gains), wanted, _FEWEST_MORE)
    wanted = 0 if p_value <= SPOT_CHECK_LEVEL else max(min(wanted, MOST_LABELS - labelled), 0)
    to_label = [row.span_id for row in queue if row.span_id not in by_person][:wanted]
    status: Literal["open", "confirmed", "contradicted"] = "open"
    if not to_label:
        status = "confirmed" if (p_value <= SPOT_CHECK_LEVEL) == bool(passing) else "contradicted"
    return SpotCheck(
        claim.threshold, bool(passing), status, labelled, wins, losses, p_value, to_label
    )


def _merit(trial: Trial) -> tuple[int, int, float]:
    """The most wins net of losses, among thresholds that a short check could confirm."""
    return -max(_labels_to_confirm(trial), _SHORT), trial.wins - trial.losses, trial.threshold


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
