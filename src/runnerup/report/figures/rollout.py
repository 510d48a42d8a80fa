"""Gated conversations against the control group of a rollout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from runnerup.records.grades import Grade
from runnerup.records.traces.rows import Row
from runnerup.report.figures.accuracy import Sample
from runnerup.selection import NO_TOOL, Arm, Outcome
from runnerup.support.words import share_of


@dataclass(frozen=True, slots=True)
class ArmSummary:
    conversations: int
    runs: int
    steps_a_run: float | None
    forced: float | None
    """This and the rest are shares of the runs."""
    no_tool: float | None
    call_right: float | None
    judged: int
    judge_correct: float | None


def compare_arms(
    rows: Sequence[Row], sample: Sample | None, grades: Mapping[str, Grade]
) -> dict[str, ArmSummary]:
    rows = [row for row in rows if row.arm]
    by_arm = {arm.value: [row for row in rows if row.arm == arm] for arm in Arm}
    return {arm: _summary(inside, sample, grades) for arm, inside in by_arm.items() if inside}


def _summary(rows: Sequence[Row], sample: Sample | None, grades: Mapping[str, Grade]) -> ArmSummary:
    firsts = [row for row in rows if not row.step]
    verdicts = [grades[row.span_id].judge for row in firsts if row.span_id in grades]
    judged = [verdict for verdict in verdicts if verdict is not None]
    call_right = None
    if sample:
        call_right = sample.mean(filter(sample.weights.get, firsts), sample.called_right)
    return ArmSummary(
        conversations=len({row.conversation for row in rows}),
        runs=len(firsts),
        steps_a_run=share_of(len(rows), len(firsts)),
        forced=share_of(sum(row.outcome == Outcome.FORCED for row in firsts), len(firsts)),
        no_tool=share_of(sum(row.called == (NO_TOOL,) for row in firsts), len(firsts)),
        call_right=call_right,
        judged=len(judged),
        judge_correct=share_of(sum(judged), len(judged)),
    )
