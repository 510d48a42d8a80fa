"""Each run beside its case: what it called, and how it did."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from runnerup.records.experiment_results import Result, Task
from runnerup.records.grades import Grade, code_check
from runnerup.records.labels.expected import Expected, names_in
from runnerup.records.labels.matching import tools_in, tools_named
from runnerup.records.traces.rows import Row
from runnerup.selection import NO_TOOL, UsageError
from runnerup.trials.experiment.plan import DEFAULT_ARMS, Case
from runnerup.trials.experiment.replies import is_empty, is_unfinished
from runnerup.trials.experiment.usage import Usage, chat_usage, decision_usage


@dataclass(slots=True, kw_only=True)
class Score:
    result: Result
    rows: list[Row]
    expected: Expected
    labeller: str
    chat: Usage
    decision: Usage
    grade: Grade | None = None

    @property
    def failed(self) -> bool:
        return self.result.status != "ok"

    @property
    def opening(self) -> Row | None:
        """The first decision whose chat call was answered."""
        return next((row for row in self.rows if row.called), None)

    @property
    def calls(self) -> list[str]:
        return [tool for row in self.rows for tool in row.called if tool != NO_TOOL]

    @property
    def first_tool(self) -> str:
        return next(iter(self.calls), NO_TOOL)

    @property
    def right(self) -> bool | None:
        """`None` where the case has no label."""
        matches = code_check([self.first_tool], self.expected)
        return matches and not self.failed

    @property
    def judged_right(self) -> bool | None:
        return False if self.failed else self.grade.judge if self.grade else None

    @property
    def empty(self) -> bool:
        return not self.failed and is_empty(self.result.reply)

    @property
    def unfinished(self) -> bool:
        return is_unfinished(self.result.reply)

    @property
    def ending(self) -> str:
        """In one word; empty for a proper reply."""
        if self.failed:
            return self.result.status
        return "empty" if self.empty else "unfinished" if self.unfinished else ""


def score_runs(
    cases: Sequence[Case],
    repeats: int,
    results: Mapping[Task, Result],
    arms: Sequence[str] = DEFAULT_ARMS,
    *,
    content: bool,
) -> list[Score]:
    """Raises `UsageError` for a label that names none of the agent's tools."""
    runs = [
        (case, result, result.rows(content=content))
        for case in cases
        for arm in arms
        for result in (results[case.task(arm, repeat)] for repeat in range(repeats))
    ]
    tools = tools_in([row for *_, rows in runs for row in rows])
    # Without a decision that lists every option, a tool that nobody called is not a mistake.
    knows_tools = any(row.offered for *_, rows in runs for row in rows)
    return [
        Score(
            result=result,
            rows=rows,
            expected=_expected(case, tools, knows_tools),
            labeller=case.label.labeller,
            chat=chat_usage(result.selections),
            decision=decision_usage(result.selections),
        )
        for case, result, rows in runs
    ]


def _expected(case: Case, tools: set[str], knows_tools: bool) -> Expected:
    if not case.label.expected:
        return ()
    try:
        return tools_named(case.label, tools)
    except UsageError as error:
        if not knows_tools:
            return tuple(names_in(case.label.expected, tools))
        raise UsageError(f"{error} (the runs are saved: correct it and run this again)") from None


def add_grades(scores: Iterable[Score], grades: Iterable[Grade]) -> None:
    by_span = {grade.span_id: grade for grade in grades}
    for score in scores:
        score.grade = by_span.get(score.rows[0].span_id) if score.rows else None
