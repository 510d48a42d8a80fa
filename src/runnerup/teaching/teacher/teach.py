"""`fit --teacher`: from an agent's tools and logged steps to a file of cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from runnerup.records.labels.reading import LOGGED
from runnerup.records.traces.rows import Row, shuffle_key
from runnerup.selection import Step, UsageError
from runnerup.support.words import clip, count_of
from runnerup.teaching.teacher.agents import Agent
from runnerup.teaching.teacher.cases import Case, refuse_edited, without_repeats, write_cases
from runnerup.teaching.teacher.labelling import TeacherLabel, label_request
from runnerup.teaching.teacher.teacher import Request, Teacher
from runnerup.teaching.teacher.writing import Writing, writing_requests


@dataclass(frozen=True, slots=True)
class TaughtCases:
    cases: str
    """The file that they are in."""
    kinds: dict[str, int]
    calls: int
    is_incomplete: bool
    warnings: list[str]


def steps_to_label(rows: Sequence[Row], limit: int) -> list[Step]:
    """A random sample that is the same every time, with no conversation twice."""
    steps: dict[object, Step] = {}
    for row in sorted(rows, key=lambda row: shuffle_key(row, "teach")):
        if len(steps) < limit and row.content and row.content.step.tools:
            steps.setdefault(row.content.step.messages, row.content.step)
    return list(steps.values())


def teach(
    teacher: Teacher,
    agents: Sequence[Agent],
    logged: Sequence[Step],
    openings: int | None,
    path: str,
) -> TaughtCases:
    refuse_edited(path, teacher.replies)
    requests = writing_requests(agents, openings) + list(map(_as_a_case, logged))
    what = "the agent's instructions and tools"
    if logged:
        what += f", and the text of {count_of(len(logged), 'logged step')},"
    answers = teacher.answers(requests, what)
    cases = without_repeats(case for written in answers for case in written or ())
    if not cases:
        raise UsageError(f"{teacher.name} wrote no usable example; try a stronger teacher")
    write_cases(path, cases, teacher)
    answered = {name for case in cases for name in case.expected}
    if missed := sorted({tool.name for agent in agents for tool in agent.tools} - answered):
        teacher.warnings.append(f"The teacher wrote nothing for {clip(', '.join(missed), 200)}.")
    kinds = dict(Counter(case.kind for case in cases))
    return TaughtCases(path, kinds, teacher.calls, teacher.is_incomplete, teacher.warnings)


def _as_a_case(step: Step) -> Writing:
    request = label_request(step)
    return Request(request.prompt, lambda text: _cases_of(step, request.read(text)))


def _cases_of(step: Step, answer: TeacherLabel | None) -> list[Case] | None:
    if answer is None:
        return None
    return [Case(step, answer.expected, LOGGED)] if answer.expected else []
