"""Whether to gate, at what threshold, and why: Learn-then-Test with an exact paired test."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from runnerup.analysis.common.stats import disagreements_needed, gain_upper_bound
from runnerup.analysis.common.words import count_of, percent
from runnerup.analysis.labels.expected import Expected
from runnerup.analysis.traces.rows import Row
from runnerup.analysis.verdict import evidence
from runnerup.analysis.verdict.evidence import (
    LEVEL,
    THRESHOLDS,
    Trial,
    Units,
    choose_units,
    run_trials,
)
from runnerup.selection import Blocker, Outcome
from runnerup.settings import Settings, variable

WORTHWHILE_GAIN = 0.01
_FEWEST_UNITS = 30  # Below this the bound on the gain, an approximation, is not trusted.
_HOPED_WIN_SHARE, _HOPE_WEIGHT = 0.8, 4
_SLIGHTEST_WIN_SHARE = 0.6
_FEWEST_MORE = 10
_MOST_TIMES = 50

GUARANTEE = (
    "If forcing were no better than the chat model, this test would say to gate at most one time "
    "in twenty. It covers the pick, not the task's success: compare that with a control group. "
    "It is void after a change of setup, after fitting on these decisions, or after testing again "
    "and again until it passes."
)
LEFT_OUT: Mapping[str, str] = {
    Blocker.CALLER_CHOICE: "the caller required some tool",
    Blocker.LATER_STEP: "the step was not the first of its turn (RUNNERUP_GATE_STEPS)",
    Blocker.UNSUPPORTED: "the chat model or request cannot be forced safely",
    Blocker.UNFITTED: "the embedded model is not fitted (runnerup fit)",
    Outcome.NO_TOOL: "the pick was no tool (RUNNERUP_FORCE_NO_TOOL)",
    Outcome.NEVER_FORCE: "the pick is in RUNNERUP_NEVER_FORCE",
    Outcome.ALREADY_CALLED: "the pick had been called in that turn",
    Outcome.FORCED: "it was forced, which hides the chat model's pick",
    evidence.NO_DECISION: "the decision model gave no decision",
    evidence.NO_CALL: "the chat model's pick is unknown",
    evidence.REPEAT: "another decision stands for its conversation or message",
}
_NO_EVIDENCE = {Outcome.FORCED, evidence.NO_DECISION, evidence.NO_CALL}


@dataclass(slots=True)
class Recommendation:
    verdict: Literal["gate", "do_not_gate", "need_more_labels"] = "need_more_labels"
    threshold: float | None = None
    headline: str = ""
    reasons: list[str] = field(default_factory=list)
    """The evidence, in sentences."""
    caveats: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    labels_needed: int | None = None
    """An estimate of how many more disagreements to label."""
    unlabelled: int = 0
    units: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)

    @property
    def assignments(self) -> list[str]:
        return [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def recommend(
    rows: Sequence[Row],
    expected: Mapping[str, Expected],
    settings: Settings,
    units: Units | None = None,
) -> Recommendation:
    """`expected` gives the right tools by span id. Pass `units` if they are chosen already."""
    units = units or choose_units(rows, settings)
    trials = run_trials(units, expected)
    advice = Recommendation(
        unlabelled=trials[0].disagreements - trials[0].labelled,
        units=len(units.rows),
        left_out=dict(units.left_out.most_common()),
        trials=trials,
    )
    # A gate that was on hid the chat model's pick exactly where the decision model was confident.
    hidden = units.left_out[Outcome.FORCED]
    sample = units.representative
    if passing := [trial for trial in trials if trial.passes]:
        _gate(advice, max(passing, key=lambda t: (t.wins - t.losses, t.threshold)), sample)
        advice.variables |= _settings_assumed(units, settings)
    elif not units.rows:
        _nothing_to_test(advice)
    elif not sample:
        advice.headline = "Not enough evidence yet: the gate hid the chat model's picks"
    elif len(sample) >= _FEWEST_UNITS and all(t.gain_at_most < WORTHWHILE_GAIN for t in trials):
        _do_not_gate(advice)
    else:
        _need_more(advice)
    if advice.verdict == "do_not_gate":
        advice.variables = {variable("mode"): "observe"}
    if hidden:
        advice.caveats.append(
            f"The test leaves out {count_of(hidden, 'forced decision')}, where the chat model's "
            "own pick is hidden. Observe, or keep a control group with RUNNERUP_ROLLOUT."
        )
    if advice.verdict != "need_more_labels" and not _labelled_in_order(units, expected):
        advice.caveats.append(
            f"Only {trials[0].labelled:,} of {count_of(trials[0].disagreements, 'disagreement')} "
            "are labelled, and not in the exported order. The verdict holds only if they were "
            "not picked for how they turned out."
        )
    if advice.verdict == "gate":
        advice.caveats.append(GUARANTEE)
    return advice


def _labelled_in_order(units: Units, expected: Mapping[str, Expected]) -> bool:
    done = [row.span_id in expected for row in units.to_label]
    return all(done[: sum(done)])


def _score(trial: Trial, units: int) -> list[str]:
    sentences = [
        f"At confidence {trial.threshold:.2f} or above, the two models disagreed on "
        f"{trial.disagreements:,} of {count_of(units, 'independent decision')}."
    ]
    if trial.labelled:
        sentences.append(
            f"Of the {trial.labelled:,} labelled, the decision model was right on {trial.wins:,} "
            f"and the chat model on {trial.losses:,}."
        )
    return sentences


def _gate(advice: Recommendation, best: Trial, sample: Sequence[Row]) -> None:
    advice.verdict, advice.threshold = "gate", best.threshold
    advice.headline = f"Gate at {best.threshold:.2f}"
    advice.reasons = [
        *_score(best, advice.units),
        f"That is unlikely to be luck (p = {best.p_value:.2g}, where {LEVEL:g} passes).",
    ]
    if best.gain and best.gain > 0:
        forced = sum(row.confidence >= best.threshold for row in sample) / len(sample)
        advice.reasons.append(
            f"The gate would force {percent(forced)} of such decisions, and get "
            f"about {100 * best.gain:.1f} more picks right in every 100."
        )
    advice.variables = {variable("mode"): "gate", variable("threshold"): f"{best.threshold:.2f}"}


def _settings_assumed(units: Units, settings: Settings) -> dict[str, str]:
    assumed = {
        "never_force": ",".join(settings.never_force),
        "force_no_tool": "true" if settings.force_no_tool else "",
        "gate_steps": "all" if any(row.step for row in units.rows) else "",
    }
    return {variable(name): value for name, value in assumed.items() if value}


def _nothing_to_test(advice: Recommendation) -> None:
    causes = advice.left_out.keys()
    if causes - _NO_EVIDENCE and Outcome.FORCED not in causes:
        advice.verdict = "do_not_gate"
        advice.headline = "Do not gate: a gate could act on none of these decisions"
    else:
        advice.headline = "Not enough evidence yet: no decision shows both models' own picks"
    advice.reasons = [
        f"For {count_of(count, 'decision')}, {LEFT_OUT.get(cause, cause)}."
        for cause, count in advice.left_out.items()
    ]


def _do_not_gate(advice: Recommendation) -> None:
    widest = advice.trials[0]
    advice.verdict = "do_not_gate"
    harm = "make picks worse" if widest.losses > widest.wins else "gain next to nothing"
    advice.headline = f"Do not gate: forcing would {harm}"
    advice.reasons = [
        *_score(widest, advice.units),
        f"At every threshold from {THRESHOLDS[0]:.2f} to {THRESHOLDS[-1]:.2f}, forcing would gain "
        "less than one right pick in 100, with 95% confidence.",
    ]


def _need_more(advice: Recommendation) -> None:
    widest = advice.trials[0]
    ahead = [trial for trial in advice.trials if trial.wins > trial.losses]
    best = min(ahead, key=lambda trial: trial.p_value, default=widest)
    in_all = _labels_to_pass(best, widest) if ahead else _labels_to_rule_out(advice)
    needed = max(in_all - widest.labelled, _FEWEST_MORE)
    advice.labels_needed = needed = round(needed, 2 - len(str(needed)))
    advice.headline = f"Need more labels: about {needed:,} disagreements"
    advice.reasons = _score(best, advice.units)
    if ahead:
        advice.reasons.append(
            f"That could still be luck (p = {best.p_value:.2g}, where {LEVEL:g} passes)."
        )
    elif widest.labelled:
        advice.reasons.append("Forcing is ahead at no threshold, but a gain is not ruled out.")
    if not advice.unlabelled:
        advice.reasons.append("None is left to label, so it takes more conversations or cases.")
    elif advice.unlabelled < needed:
        advice.reasons.append(
            f"Label the {advice.unlabelled:,} at hand, and observe more conversations for the rest."
        )
    cause, count = next(iter(advice.left_out.items()), ("", 0))
    if count > advice.units and cause != Outcome.FORCED:
        advice.caveats.append(
            f"The test leaves out {count_of(count, 'decision')} where {LEFT_OUT.get(cause, cause)}."
        )


def _labels_to_pass(best: Trial, widest: Trial) -> int:
    """Labels in all for a fair chance of a verdict, if later ones are like these."""
    # Starts from the share that is assumed with no labels, so that a short streak moves it little.
    decisive = best.wins + best.losses
    blended = (best.wins + _HOPED_WIN_SHARE * _HOPE_WEIGHT) / (decisive + _HOPE_WEIGHT)
    share = max(round(blended, 2), _SLIGHTEST_WIN_SHARE)
    return math.ceil(disagreements_needed(min(share, 0.99), LEVEL) * widest.labelled / decisive)


def _labels_to_rule_out(advice: Recommendation) -> int:
    """The same where forcing is nowhere ahead: until the bound on its gain is low enough."""
    widest = advice.trials[0]
    if not widest.labelled:
        return disagreements_needed(_HOPED_WIN_SHARE, LEVEL)
    worth = advice.units * widest.labelled / widest.disagreements
    for times in range(2, _MOST_TIMES):
        bounds = (
            gain_upper_bound(times * t.wins, times * t.losses, times * worth) for t in advice.trials
        )
        if max(bounds) < WORTHWHILE_GAIN:
            break
    return times * widest.labelled
