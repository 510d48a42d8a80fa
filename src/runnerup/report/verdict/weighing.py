"""Whether to gate, and at what threshold: Learn-then-Test with an exact paired test.

Numbers only. `recommendation.py` puts them into words.
"""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Literal

from runnerup.records.labels.expected import Expected
from runnerup.records.labels.matching import Matched
from runnerup.records.traces.rows import Row
from runnerup.report.verdict.estimates import labels_needed
from runnerup.report.verdict.evidence import THRESHOLDS, WORTHWHILE_GAIN, Trial, run_trials
from runnerup.report.verdict.labellers import Labeller, labellers_of
from runnerup.report.verdict.modes import Mode, ModeCosts, costs_at
from runnerup.report.verdict.spot_check import MOST_LABELS, SpotCheck, spot_check
from runnerup.report.verdict.units import FITTED_ON, NO_CALL, NO_DECISION, Units
from runnerup.report.verdict.withheld import WithheldWrite, withheld_writes
from runnerup.selection import Outcome
from runnerup.settings import Settings

_FEWEST_UNITS = 30  # Below this the bound on the gain, an approximation, is not trusted.


class Basis(StrEnum):
    PASSED = auto()
    NO_GAIN = auto()
    CANNOT_ACT = auto()
    TOO_FEW_LABELS = auto()
    AWAITS_SPOT_CHECK = auto()
    PICKS_UNKNOWN = auto()
    PICKS_HIDDEN = auto()
    FITTED_ON = auto()
    """The decision model learned from the decisions that would test it."""


Answer = Literal["gate", "do_not_gate", "need_more_labels"]
_ANSWERS: Mapping[Basis, Answer] = {
    Basis.PASSED: "gate",
    Basis.NO_GAIN: "do_not_gate",
    Basis.CANNOT_ACT: "do_not_gate",
}


@dataclass(slots=True, kw_only=True)
class Verdict:
    basis: Basis = Basis.TOO_FEW_LABELS
    leader: Trial | None = None
    """The trial that passed, or else the one nearest to passing, if forcing is ahead in any."""
    mode: Mode | None = None
    """The one to turn on, if any."""
    costs: ModeCosts | None = None
    labels_needed: int | None = None
    """An estimate of how many more disagreements to label."""
    unlabelled: int = 0
    units: int = 0
    forcible: bool = True
    left_out: dict[str, int] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    is_labelled_in_order: bool = True
    labellers: list[Labeller] = field(default_factory=list)
    spot_check: SpotCheck | None = None
    """Where a model's labels count toward the verdict."""
    unchecked: int = 0
    """How many of those no person has looked at."""
    writes: list[WithheldWrite] = field(default_factory=list)

    @property
    def verdict(self) -> Answer:
        return _ANSWERS.get(self.basis, "need_more_labels")

    @property
    def threshold(self) -> float | None:
        return self.leader.threshold if self.leader and self.basis is Basis.PASSED else None


def weigh(rows: Sequence[Row], units: Units, labels: Matched, settings: Settings) -> Verdict:
    expected, by_person = labels.expected, labels.by_person
    verdict = _on_labels(units, by_person)
    counted = [row.span_id for row in units.to_label if row.span_id in expected]
    persons = sum(span_id in by_person for span_id in counted)
    if persons < len(counted) and not (persons > MOST_LABELS and verdict.basis is Basis.PASSED):
        check = spot_check(units, labels)
        if check.status != "contradicted":
            verdict = _on_labels(units, expected, labels.by_model, check)
        verdict.spot_check, verdict.unchecked = check, len(counted) - persons
    verdict.labellers = labellers_of(rows, expected, labels.by_model, settings)
    verdict.writes = withheld_writes(units, expected, verdict.threshold or settings.threshold)
    return verdict


def awaiting_new_decisions(verdict: Verdict) -> Verdict:
    """For a test on the decisions that a model is being fitted on, which cannot justify a gate."""
    if verdict.basis not in (Basis.PASSED, Basis.AWAITS_SPOT_CHECK):
        return verdict
    return replace(verdict, basis=Basis.FITTED_ON, mode=None, costs=None, labels_needed=None)


def _on_labels(
    units: Units,
    expected: Mapping[str, Expected],
    also_seen: Container[str] = (),
    check: SpotCheck | None = None,
) -> Verdict:
    """`also_seen` holds the span ids that a labeller has seen, if only to abstain."""
    trials = run_trials(units, expected)
    seen = [row.span_id in expected or row.span_id in also_seen for row in units.to_label]
    verdict = Verdict(
        unlabelled=trials[0].disagreements - trials[0].labelled,
        units=len(units.rows),
        forcible=units.forcible,
        left_out=dict(units.left_out.most_common()),
        trials=trials,
        is_labelled_in_order=all(seen[: sum(seen)]),
    )
    passing = [trial for trial in trials if trial.passes]
    if check and check.proposed:
        passing = [trials[THRESHOLDS.index(check.threshold)]]
    if not passing:
        verdict.basis = _why_not(units, trials)
        if verdict.basis is Basis.TOO_FEW_LABELS:
            ahead = (trial for trial in trials if trial.wins > trial.losses)
            verdict.leader = min(ahead, key=lambda trial: trial.p_value, default=None)
            verdict.labels_needed = labels_needed(trials, verdict.leader, verdict.units)
        return verdict
    verdict.leader = best = max(passing, key=lambda t: (t.wins - t.losses, t.threshold))
    if check and check.status == "open":
        verdict.basis, verdict.labels_needed = Basis.AWAITS_SPOT_CHECK, len(check.to_label)
    else:
        verdict.basis, verdict.costs = Basis.PASSED, costs_at(units.representative, best.threshold)
        verdict.mode = verdict.costs.quicker if units.forcible else "verify"
    return verdict


def _why_not(units: Units, trials: Sequence[Trial]) -> Basis:
    causes, sample = units.left_out, units.representative
    if causes[FITTED_ON] > len(units.rows):
        return Basis.FITTED_ON
    if not units.rows:
        is_ruled_out = causes.keys() - {NO_DECISION, NO_CALL} and not causes[Outcome.FORCED]
        return Basis.CANNOT_ACT if is_ruled_out else Basis.PICKS_UNKNOWN
    if not sample:  # A gate that was on hid the chat model's pick wherever it was confident.
        return Basis.PICKS_HIDDEN
    if len(sample) >= _FEWEST_UNITS and all(t.gain_at_most < WORTHWHILE_GAIN for t in trials):
        return Basis.NO_GAIN
    return Basis.TOO_FEW_LABELS
