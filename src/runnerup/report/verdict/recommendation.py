"""Whether to gate, at what threshold, and why: Learn-then-Test with an exact paired test."""

from __future__ import annotations

import shlex
from collections.abc import Container, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from runnerup.records.labels.expected import Expected
from runnerup.records.labels.matching import Matched, ModelLabel
from runnerup.records.traces.rows import Row
from runnerup.report.verdict import evidence
from runnerup.report.verdict.estimates import labels_needed
from runnerup.report.verdict.evidence import (
    LEVEL,
    THRESHOLDS,
    WORTHWHILE_GAIN,
    Trial,
    Units,
    choose_units,
    run_trials,
)
from runnerup.report.verdict.labellers import Labeller, labellers_of
from runnerup.report.verdict.modes import Mode, quicker_mode
from runnerup.report.verdict.spot_check import (
    MOST_LABELS,
    SPOT_CHECK_LEVEL,
    SpotCheck,
    spot_check,
)
from runnerup.selection import Blocker, Outcome
from runnerup.settings import Settings, variable
from runnerup.support.words import count_of, percent

_FEWEST_UNITS = 30  # Below this the bound on the gain, an approximation, is not trusted.

GUARANTEE = (
    "Luck passes this test at most one time in twenty. It covers the pick, not the task's success. "
    "It is void after a change of setup, fitting on these decisions, or retesting until it passes."
)
LEFT_OUT: Mapping[str, str] = {
    Blocker.CALLER_CHOICE: "the caller required some tool (RUNNERUP_GATE_REQUIRED)",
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
    mode: Mode | None = None
    """The one to turn on, if any."""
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
    labellers: list[Labeller] = field(default_factory=list)
    spot_check: SpotCheck | None = None
    """Where a model's labels count toward the verdict."""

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
    by_model: Mapping[str, ModelLabel] | None = None,
) -> Recommendation:
    """`expected` gives the right tools by span id, and `by_model` says which a model wrote.

    Pass `units` if they are chosen already.
    """
    units, by_model = units or choose_units(rows, settings), by_model or {}
    labels = Matched.of(expected, by_model)
    advice = _weigh(units, labels.by_person, settings)
    counted = [row.span_id for row in units.to_label if row.span_id in expected]
    persons = sum(span_id in labels.by_person for span_id in counted)
    if persons < len(counted) and not (persons > MOST_LABELS and advice.verdict == "gate"):
        check = spot_check(units, labels)
        if check.status != "contradicted":
            advice = _weigh(units, expected, settings, by_model, check)
        advice.spot_check = check
        advice.caveats.insert(0, check.on_whose_word(len(counted) - persons))
    advice.labellers = labellers_of(rows, expected, by_model, settings)
    advice.reasons += [labeller.in_words() for labeller in advice.labellers]
    advice.caveats[:0] = [warning for each in advice.labellers for warning in each.warnings()]
    if not units.forcible:
        _instead_of_the_gate(advice)
    return advice


def _weigh(
    units: Units,
    expected: Mapping[str, Expected],
    settings: Settings,
    also_seen: Container[str] = (),
    check: SpotCheck | None = None,
) -> Recommendation:
    """`also_seen` holds the span ids that a labeller has seen, if only to abstain."""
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
    passing = [trial for trial in trials if trial.passes]
    if check and check.proposed:
        passing = [trials[THRESHOLDS.index(check.threshold)]]
    if passing:
        best = max(passing, key=lambda t: (t.wins - t.losses, t.threshold))
        if check and check.status == "open":
            _await_check(advice, best, check)
        else:
            _gate(advice, best, units, check)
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
            "own pick is hidden. Observe, verify, or keep a control group with RUNNERUP_ROLLOUT."
        )
    seen = [row.span_id in expected or row.span_id in also_seen for row in units.to_label]
    if advice.verdict != "need_more_labels" and not all(seen[: sum(seen)]):
        advice.caveats.append(
            f"Only {trials[0].labelled:,} of {count_of(trials[0].disagreements, 'disagreement')} "
            "are labelled, and not in the exported order. The verdict holds only if they were "
            "not picked for how they turned out."
        )
    if advice.verdict == "gate":
        advice.caveats.append(GUARANTEE)
    return advice


def _await_check(advice: Recommendation, best: Trial, check: SpotCheck) -> None:
    advice.labels_needed = needed = len(check.to_label)
    advice.headline = (
        f"A model's labels favour forcing at {best.threshold:.2f}: "
        f"spot-check {needed}{' more' * bool(check.labelled)} to confirm it"
    )
    advice.reasons = _score(best, advice.units)
    if check.labelled:
        advice.reasons.append(f"{check.in_words()} That could still be luck.")
    advice.reasons.append("A labeller can be biased.")


def _instead_of_the_gate(advice: Recommendation) -> None:
    """The gate can do nothing here, so the verdict is against it whatever the labels say."""
    cause = "The chat model or request cannot be forced"
    if advice.verdict == "do_not_gate":
        advice.reasons.append(f"{cause}, and asking it again in verify mode would not help either.")
    else:
        advice.reasons.insert(
            0,
            f"{cause}. Verify mode can ask it once more, unless its temperature is 0, and keep "
            "the second reply if that agrees with a confident pick.",
        )
        if advice.verdict == "gate":
            advice.headline = f"Do not gate, but verify at {advice.threshold:.2f}"
        else:
            advice.headline = f"Do not gate, but verify mode may help. {advice.headline}"
    advice.verdict, advice.threshold = "do_not_gate", None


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


def _gate(advice: Recommendation, best: Trial, units: Units, check: SpotCheck | None) -> None:
    sample = units.representative
    mode, why = quicker_mode(sample, best.threshold) if units.forcible else ("verify", "")
    advice.verdict, advice.threshold, advice.mode = "gate", best.threshold, mode
    advice.headline = f"{mode.capitalize()} at {best.threshold:.2f}"
    advice.reasons = _score(best, advice.units)
    p_value, level = (check.p_value, SPOT_CHECK_LEVEL) if check else (best.p_value, LEVEL)
    if check:
        advice.reasons.append(check.in_words())
    advice.reasons.append(
        f"That is unlikely to be luck (p = {p_value:.2g}, where {level:g} passes)."
    )
    if best.gain and best.gain > 0:
        forced = sum(row.confidence >= best.threshold for row in sample) / len(sample)
        acting = f"The gate would force {percent(forced)} of such decisions, and get about"
        if mode == "verify":
            acting = f"Verify mode would get {'about' if units.forcible else 'at most'}"
        advice.reasons.append(f"{acting} {100 * best.gain:.1f} more picks right in every 100.")
    if why:
        advice.reasons.append(why)
    advice.variables = {variable("mode"): mode, variable("threshold"): f"{best.threshold:.2f}"}


def _settings_assumed(units: Units, settings: Settings) -> dict[str, str]:
    assumed = {
        "never_force": ",".join(settings.never_force),
        "force_no_tool": "true" if settings.force_no_tool else "",
        "gate_required": "true" if settings.gate_required else "",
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
    needed = labels_needed(advice.trials, best if ahead else None, advice.units)
    advice.labels_needed = needed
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
