"""What a fit achieved, and whether to gate with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from runnerup.models.local.inputs import phase_of
from runnerup.records.traces.rows import Row
from runnerup.report.verdict.recommendation import Recommendation, recommend
from runnerup.report.verdict.weighing import Basis, awaiting_new_decisions
from runnerup.rules.plan import opens_conversation
from runnerup.selection import NO_TOOL, Blocker, Decision, Outcome, Step, option_name
from runnerup.settings import Settings, variable
from runnerup.support.words import clip, count_of
from runnerup.teaching.fitting.examples import Example, Examples, tests_among
from runnerup.teaching.fitting.fit import Fit
from runnerup.teaching.fitting.scores import Scores, score

TestedOn = Literal["invented", "teacher", "labels", "chat_model"]

_PHASE_NAMES = {
    "opening": "opening messages",
    "follow_up": "later user messages",
    "after_result": "steps after a tool's result",
}
_INVENTED = (
    "It was tested only on examples that the teacher invented, which says nothing of accuracy on "
    "your traffic. To measure that, give `fit` a log with 30 or more real steps."
)
_OUT_OF_FOLD = (
    "Each pick here came from a model fitted without that conversation. The file is fitted on all "
    "of them, so confirm with `runnerup report` on new conversations."
)


@dataclass(frozen=True, slots=True)
class Summary:
    labelled: bool
    steps: int
    conversations: int
    """That it learned from."""
    tested_on: TestedOn
    """Whose answers `before` and `after` are on. Invented cases say nothing of real traffic."""
    before: Scores
    after: Scores
    helped: bool
    notes: list[str]
    recommendation: Recommendation | None
    """`None` where the chat model's picks are unknown."""

    def as_json(self) -> dict[str, Any]:
        advice = self.recommendation
        return asdict(self) | {"recommendation": advice and advice.as_json()}


def summarise(examples: Examples, fit: Fit, settings: Settings) -> Summary:
    """`settings` name the fitted file as the model."""
    taught = [each for each in examples.found if each.expected and each.origin != "agreement"]
    tested = tests_among(examples.found)
    tested_on = _source_of([examples.found[number] for number in tested])
    expected = [examples.found[number].right for number in tested]
    before, after = (score([d[n] for n in tested], expected) for d in (fit.before, fit.after))
    return Summary(
        labelled=fit.file.labelled,
        steps=len(taught),
        conversations=len({example.conversation for example in taught}),
        tested_on=tested_on,
        before=before,
        after=after,
        helped=after.accuracy > before.accuracy,
        notes=([_INVENTED] if tested_on == "invented" else []) + _notes(examples.found, fit),
        recommendation=_recommendation(examples, fit, settings),
    )


def _source_of(tests: Sequence[Example]) -> TestedOn:
    if any(example.is_invented for example in tests):
        return "invented"
    if any(example.teacher for example in tests):
        return "teacher"
    return "labels" if any(example.origin == "label" for example in tests) else "chat_model"


def _notes(examples: Sequence[Example], fit: Fit) -> list[str]:
    notes = []
    taught = [example for example in examples if example.expected]
    answers = {name for example in taught for name in example.right}
    if agreements := Counter(example.origin for example in taught)["agreement"]:
        notes.append(
            f"The labels are on disagreements, so it also learned from "
            f"{count_of(agreements, 'step')} where both models agreed. The table leaves those out."
        )
    offered = {tool.name for example in taught for tool in example.step.tools}
    if unlearned := sorted(offered - fit.file.tools.keys()):
        notes.append(
            f"{count_of(len(unlearned), 'tool')} had too few examples, and will keep the unfitted "
            f"score: {clip(', '.join(unlearned), 200)}."
        )
    if shunned := sorted(fit.file.tools.keys() - answers):
        names = clip(", ".join(shunned), 200)
        notes.append(f"It learned only when not to pick {names}. Add steps where that is right.")
    if unseen := [name for phase, name in _PHASE_NAMES.items() if phase not in fit.file.phases]:
        notes.append(
            f"It saw too few {' and '.join(unseen)}, so those keep the unfitted scores, "
            "and a gate treats them as unfitted."
        )
    if NO_TOOL not in answers:
        notes.append(
            f"No answer is {NO_TOOL}, so it may pick a tool for small talk too. Add such steps."
        )
    return notes


def _recommendation(taught: Examples, fit: Fit, settings: Settings) -> Recommendation | None:
    examples = taught.found
    rows = [
        _as_if_fitted(example.row, decision, _is_left_unfitted(example.step, fit))
        for example, decision in zip(examples, fit.after, strict=True)
        if example.row
    ]
    if not any(row.called for row in rows):
        return None
    if not fit.file.labelled:
        return Recommendation(
            headline="Fitted on no labels: it shows unusual picks, but cannot justify gating",
            reasons=[
                "It learned the chat model's own picks, mistakes included, so a gate treats it as "
                "unfitted. Label some decisions, and fit again with --labels."
            ],
            variables={variable("model"): str(settings.model)},
        )
    # An agreement counts as the right answer, which can only tell against the fitted model.
    expected = {e.row.span_id: e.right for e in examples if e.row and e.expected}
    rows = [replace(row, model=settings.model.shown_name) for row in rows]
    advice = recommend(rows, expected, settings, by_model=taught.by_model)
    advice = Recommendation.of(
        awaiting_new_decisions(advice), {variable("model"): str(settings.model)}
    )
    if advice.basis is Basis.FITTED_ON:
        advice.caveats.append(_OUT_OF_FOLD)
    return advice


def _is_left_unfitted(step: Step, fit: Fit) -> bool:
    return not opens_conversation(step) and phase_of(step) not in fit.file.phases


def _as_if_fitted(row: Row, decision: Decision, is_left_unfitted: bool) -> Row:
    blocker = None if row.blocked_by == Blocker.UNFITTED else row.blocked_by
    return replace(
        row,
        choice=option_name(decision.choice),
        confidence=decision.confidence,
        is_fitted_on=False,
        seconds=0.0,  # Another model's latency must not choose the mode.
        blocked_by=blocker or (Blocker.UNFITTED if is_left_unfitted else None),
        # That restraint was on the old pick; the new one is checked against the run.
        outcome=Outcome.OBSERVED if row.outcome == Outcome.ALREADY_CALLED else row.outcome,
    )
