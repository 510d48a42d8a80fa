"""The sentences of a verdict. Nothing is decided here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from runnerup.report.verdict import units
from runnerup.report.verdict.evidence import LEVEL, THRESHOLDS, Trial
from runnerup.report.verdict.labellers import Labeller
from runnerup.report.verdict.modes import ModeCosts
from runnerup.report.verdict.spot_check import SPOT_CHECK_LEVEL, SpotCheck
from runnerup.report.verdict.weighing import Basis, Verdict
from runnerup.report.verdict.withheld import WithheldWrite
from runnerup.selection import Blocker, Outcome
from runnerup.support.words import clip, count_of, percent

GUARANTEE = (
    "Luck passes this test at most one time in twenty. It covers the pick, not the task's success. "
    "It is void after a change of setup, or after retesting until it passes."
)
LEFT_OUT: Mapping[str, str] = {
    Blocker.CALLER_CHOICE: "the caller required some tool (RUNNERUP_GATE_REQUIRED)",
    Blocker.LATER_STEP: "the step was not the first of its turn (RUNNERUP_GATE_STEPS)",
    Blocker.UNSUPPORTED: "the chat model or request cannot be forced safely",
    Blocker.UNFITTED: "the embedded model is not fitted to that step or its tools (runnerup fit)",
    Outcome.NO_TOOL: "the pick was no tool (RUNNERUP_FORCE_NO_TOOL)",
    Outcome.NEVER_FORCE: "the pick is in RUNNERUP_NEVER_FORCE",
    Outcome.WRITES: "the pick is a tool that writes (RUNNERUP_ALLOW_FORCE)",
    Outcome.ALREADY_CALLED: "the pick had been called in that turn",
    Outcome.FORCED: "it was forced, which hides the chat model's pick",
    units.NO_DECISION: "the decision model gave no decision",
    units.NO_CALL: "the chat model's pick is unknown",
    units.REPEAT: "another decision stands for its conversation or message",
    units.FITTED_ON: "the decision model was fitted on the same messages",
}
_BIAS = {
    "teacher": "also taught the decision model, so it will tend to share that model's mistakes",
    "decision_model": "is also the decision model, so it will tend to side with forcing",
    "chat_model": "is also the agent's chat model, so it will tend to side against forcing",
}
_NAME_WIDTH, _WRONG_WRITES_QUOTED = 80, 3


def headline(verdict: Verdict) -> str:
    at, needed = verdict.leader.threshold if verdict.leader else 0.0, verdict.labels_needed
    match verdict.basis:
        case Basis.PASSED:
            return f"{str(verdict.mode).capitalize()} at {at:.2f}"
        case Basis.NO_GAIN:
            is_worse = verdict.trials[0].losses > verdict.trials[0].wins
            harm = "make picks worse" if is_worse else "gain next to nothing"
            return f"Do not gate: forcing would {harm}"
        case Basis.CANNOT_ACT:
            return "Do not gate: a gate could act on none of these decisions"
        case Basis.TOO_FEW_LABELS:
            return f"Need more labels: about {needed:,} disagreements"
        case Basis.AWAITS_SPOT_CHECK:
            more = " more" if verdict.spot_check and verdict.spot_check.labelled else ""
            favoured = f"A model's labels favour forcing at {at:.2f}"
            return f"{favoured}: spot-check {needed}{more} to confirm it"
        case Basis.PICKS_UNKNOWN:
            return "Not enough evidence yet: no decision shows both models' own picks"
        case Basis.PICKS_HIDDEN:
            return "Not enough evidence yet: the gate hid the chat model's picks"
        case Basis.FITTED_ON:
            return "Test it on new conversations: the decision model was fitted on these"


def reasons(verdict: Verdict, *, in_brief: bool = False) -> Iterator[str]:
    """In brief, it leaves out what a verdict still lacks, and how the mode was chosen."""
    if not verdict.forcible:
        yield (
            "The chat model or request cannot be forced. Verify mode can only ask it once more, "
            "unless its temperature is 0, and keep the second reply if that agrees with the pick."
        )
    if verdict.units and verdict.basis is not Basis.PICKS_HIDDEN:
        yield from _score(verdict.leader or verdict.trials[0], verdict.units)
    if not verdict.units:
        for cause, count in verdict.left_out.items():
            yield f"For {count_of(count, 'decision')}, {LEFT_OUT.get(cause, cause)}."
    if verdict.leader and verdict.costs:
        yield from _why_it_passed(verdict, verdict.leader, verdict.costs)
        if verdict.forcible and verdict.costs.wait_seconds and not in_brief:
            yield _choice_of_mode(verdict.costs)
    elif verdict.basis is Basis.AWAITS_SPOT_CHECK:
        if verdict.spot_check and verdict.spot_check.labelled:
            yield f"{_spot_check(verdict.spot_check)} That could still be luck."
        yield "A labeller can be biased."
    elif verdict.basis is Basis.NO_GAIN:
        yield (
            f"At every threshold from {THRESHOLDS[0]:.2f} to {THRESHOLDS[-1]:.2f}, forcing would "
            "gain less than one right pick in 100, with 95% confidence."
        )
    elif verdict.basis is Basis.TOO_FEW_LABELS and not in_brief:
        yield from _what_is_lacking(verdict)
    yield from map(_labeller, verdict.labellers)
    yield from map(_withheld, verdict.writes)


def caveats(verdict: Verdict) -> Iterator[str]:
    for each in verdict.labellers:
        for part in each.also:
            yield f"The labeller, {clip(each.name, _NAME_WIDTH)}, {_BIAS[part]}."
    if verdict.spot_check:
        yield _reliance_on_a_model(verdict.spot_check, verdict.unchecked)
    cause, count = next(iter(verdict.left_out.items()), ("", 0))
    is_most = count > verdict.units > 0 and cause != Outcome.FORCED
    if verdict.verdict == "need_more_labels" and is_most:
        decisions = count_of(count, "decision")
        yield f"The test leaves out {decisions} where {LEFT_OUT.get(cause, cause)}."
    if hidden := verdict.left_out.get(Outcome.FORCED):
        yield (
            f"The test leaves out {count_of(hidden, 'forced decision')}, where the chat model's "
            "own pick is hidden. Observe, verify, or keep a control group with RUNNERUP_ROLLOUT."
        )
    if verdict.verdict != "need_more_labels" and not verdict.is_labelled_in_order:
        widest = verdict.trials[0]
        yield (
            f"Only {widest.labelled:,} of {count_of(widest.disagreements, 'disagreement')} "
            "are labelled, and not in the exported order. The verdict holds only if they were "
            "not picked for how they turned out."
        )
    if verdict.basis is Basis.PASSED:
        yield GUARANTEE


def _score(trial: Trial, independent: int) -> Iterator[str]:
    yield (
        f"At confidence {trial.threshold:.2f} or above, the two models disagreed on "
        f"{trial.disagreements:,} of {count_of(independent, 'independent decision')}."
    )
    if trial.labelled:
        yield (
            f"Of the {trial.labelled:,} labelled, the decision model was right on {trial.wins:,} "
            f"and the chat model on {trial.losses:,}."
        )


def _why_it_passed(verdict: Verdict, best: Trial, costs: ModeCosts) -> Iterator[str]:
    p_value, level = best.p_value, LEVEL
    if (check := verdict.spot_check) and check.status != "contradicted":
        p_value, level = check.p_value, SPOT_CHECK_LEVEL
        yield _spot_check(check)
    yield f"That is unlikely to be luck (p = {p_value:.2g}, where {level:g} passes)."
    if best.gain and best.gain > 0:
        forced = percent(costs.forced_share)
        acting = f"The gate would force {forced} of such decisions, and get about"
        if verdict.mode == "verify":
            acting = f"Verify mode would get {'about' if verdict.forcible else 'at most'}"
        yield f"{acting} {100 * best.gain:.1f} more picks right in every 100."


def _choice_of_mode(costs: ModeCosts) -> str:
    skipping = f", and skip {percent(costs.skipped_share)} of them" if costs.skipped_share else ""
    both = (
        f"The gate would delay each such call by about {_duration(costs.wait_seconds)}{skipping}. "
        f"Verify mode would send {percent(costs.redone_share)} of them twice"
    )
    even = _duration(costs.wait_seconds / costs.extra_calls)
    if costs.quicker == "verify":
        return f"{both}, which is quicker if a chat call takes under {even}."
    # Verify mode's spans look the same whether it forced the chat model or asked again.
    stay = " Stay with verify if the chat model cannot be forced." if costs.is_verifying_now else ""
    return f"{both}, which is slower if a chat call takes over {even}.{stay}"


def _duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{max(1000 * seconds, 1):.0f} ms"


def _what_is_lacking(verdict: Verdict) -> Iterator[str]:
    if leader := verdict.leader:
        yield f"That could still be luck (p = {leader.p_value:.2g}, where {LEVEL:g} passes)."
    elif verdict.trials[0].labelled:
        yield "Forcing is ahead at no threshold, but a gain is not ruled out."
    if not verdict.unlabelled:
        yield "None is left to label, so it takes more conversations or cases."
    elif verdict.unlabelled < (verdict.labels_needed or 0):
        yield f"Only {verdict.unlabelled:,} are at hand, so it takes more conversations too."


def _spot_check(check: SpotCheck) -> str:
    return (
        f"In your spot check of {check.labelled:,}, the decision model was right on "
        f"{check.wins:,} and the chat model on {check.losses:,}."
    )


def _reliance_on_a_model(check: SpotCheck, unchecked: int) -> str:
    labels = count_of(unchecked, "label")
    if check.status == "contradicted":
        return (
            f"{_spot_check(check)} That does not confirm what the labeller found, so the verdict "
            f"sets aside its {labels}, and rests on yours alone."
        )
    if check.proposed and check.status == "confirmed":
        return f"The threshold and the gain rest on {labels} that a model wrote, unchecked."
    return f"This rests on {labels} that a model wrote."


def _labeller(labeller: Labeller) -> str:
    said = f"{clip(labeller.name, _NAME_WIDTH)} wrote {count_of(labeller.labels, 'label')}"
    if labeller.abstained:
        said += f", and abstained on {labeller.abstained:,}"
    if labeller.checked:
        said += f". You agreed with {labeller.agreed:,} of the {labeller.checked:,} you checked"
    return f"{said}."


def _withheld(write: WithheldWrite) -> str:
    said = (
        f"{clip(write.tool, _NAME_WIDTH)} writes, so it is not forced or counted. Allowed, at "
        f"{write.threshold:.2f} it would have changed {count_of(write.would_change, 'call')}"
    )
    if not write.labelled:
        return f"{said}, none of them labelled."
    wrong = write.wrong_writes
    said += (
        f": of the {write.labelled:,} labelled, it fixes {write.would_fix:,} and causes "
        f"{count_of(len(wrong), 'wrong write')}"
    )
    quoted = [
        f'"{clip(each.message, _NAME_WIDTH)}"' if each.message else f"span {each.span_id}"
        for each in wrong[:_WRONG_WRITES_QUOTED]
    ]
    return f"{said}, on {', '.join(quoted)}." if quoted else f"{said}."
