"""The code check, and which of the judge's votes are still needed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from runnerup.models.chat.clients.common import Prompt
from runnerup.records.grades import DIAGNOSES, Grade, code_check
from runnerup.records.labels.expected import Expected
from runnerup.records.labels.matching import ModelLabel
from runnerup.records.traces.rows import shuffle_key
from runnerup.records.traces.runs import Run
from runnerup.selection import UsageError
from runnerup.teaching.grading.judge import INSTRUCTIONS, VOTES, Judge, transcript_of

CAPTURE_HINT = (
    "record with RUNNERUP_CAPTURE_CONTENT=log (for a log file) or true (for spans), "
    "and without OPENINFERENCE_HIDE_*"
)


class Store(Protocol):
    grades: dict[str, Grade]

    def save(self, grade: Grade) -> None: ...


@dataclass(slots=True)
class Plan:
    grades: list[Grade] = field(default_factory=list)
    """One for each run that has, or is about to have, a grade."""
    to_judge: list[tuple[Grade, Prompt]] = field(default_factory=list)
    """With the question, where votes are missing."""
    without_content: int = 0


def plan_grading(
    runs: Sequence[Run],
    expected: Mapping[str, Expected],
    earlier: Mapping[str, Grade],
    judge: Judge | None,
    limit: int | None = None,
    by_model: Mapping[str, ModelLabel] | None = None,
) -> Plan:
    """Do the code check, and keep the earlier votes that still hold."""
    plan = Plan()
    judged = 0
    # In a fixed random order, so that a limit or an interruption leaves a fair sample.
    for run in sorted(runs, key=lambda run: shuffle_key(run[0], "judge")):
        first = run[0]
        grade = earlier.get(first.span_id) or Grade(span_id=first.span_id, trace_id=first.trace_id)
        grade = _relabelled(grade, expected, by_model or {})
        called = first.called[0] if first.called else None
        grade = replace(grade, called=called, code=code_check(first.called, grade.expected))
        transcript = None
        if judge and judged != limit:
            transcript = transcript_of(run)
            plan.without_content += transcript is None
            if transcript:
                judged += 1
                grade = _with_votes_that_hold(grade, judge, transcript)
                if len(grade.votes) < VOTES:
                    plan.to_judge.append((grade, Prompt(INSTRUCTIONS, transcript)))
        if transcript or grade.votes or grade.code is not None:
            plan.grades.append(grade)
    if judge and not judged:
        raise UsageError(f"the judge needs each run's text, which is missing; {CAPTURE_HINT}")
    return plan


def _with_votes_that_hold(grade: Grade, judge: Judge, transcript: str) -> Grade:
    fingerprint, server = judge.fingerprint(transcript), judge.chat.server
    if grade.fingerprint == fingerprint and grade.judge_server in (server, None):
        return replace(grade, votes=list(grade.votes))
    return replace(
        grade, judge_model=judge.model, judge_server=server, fingerprint=fingerprint, votes=[]
    )


def _relabelled(
    grade: Grade, expected: Mapping[str, Expected], by_model: Mapping[str, ModelLabel]
) -> Grade:
    """A label given now replaces the remembered one, unless a model would overrule a person."""
    modelled = by_model.get(grade.span_id)
    labeller = modelled.labeller if modelled and not modelled.checked else ""
    if grade.span_id not in expected or (labeller and grade.expected and not grade.labeller):
        return grade
    return replace(grade, expected=expected[grade.span_id], labeller=labeller)


def save_code_checks(plan: Plan, store: Store) -> None:
    """Another judge's votes are replaced only once this one has answered."""
    for grade in plan.grades:
        stored = store.grades.get(grade.span_id)
        if stored and not grade.votes:
            judged = ("judge_model", "judge_server", "fingerprint", "votes")
            grade = replace(grade, **{name: getattr(stored, name) for name in judged})
        if grade != stored and (grade.votes or grade.code is not None):
            store.save(grade)


def tally(grades: list[Grade]) -> dict[str, Any]:
    code = Counter(grade.code for grade in grades)
    judge = Counter(grade.judge for grade in grades if grade.votes)
    kinds = Counter(grade.diagnosis for grade in grades)
    return {
        "code": {"correct": code[True], "incorrect": code[False]},
        "judge": {"correct": judge[True], "incorrect": judge[False], "undecided": judge[None]},
        "unreadable_votes": sum(vote.correct is None for grade in grades for vote in grade.votes),
        "diagnoses": {kind: kinds[kind] for kind in DIAGNOSES},
    }
