"""What `fit` learns from: labelled cases, or recorded decisions with their labels and grades."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from runnerup.records.grades import Grade
from runnerup.records.labels.expected import Expected
from runnerup.records.labels.matching import ModelLabel
from runnerup.records.traces.rows import Row
from runnerup.records.traces.runs import runs_of
from runnerup.selection import Step, UsageError, option_name
from runnerup.support.words import count_of

FEWEST_CONVERSATIONS = 5
_FEWEST_REAL_TESTS = 30
_SHARE_OF_DISAGREEMENTS = 0.9


@dataclass(slots=True)
class Example:
    step: Step
    conversation: str
    expected: str | None = None
    """A tool's name or `(none)`. `None` where the step is only there to be predicted."""
    origin: Literal["label", "chat_model", "agreement"] = "label"
    row: Row | None = None
    teacher: str = ""
    """The model that wrote or labelled this case, if one did."""
    is_invented: bool = False
    """Whether the teacher wrote the conversation too. Such cases are easier than real ones."""
    also_right: Expected = ()
    """Where a label accepts several tools, the others."""

    @property
    def right(self) -> Expected:
        return (self.expected, *self.also_right) if self.expected else ()

    def accept(self, names: Sequence[str]) -> None:
        """Those of `names` that are on offer become the right answers."""
        offered = [name for name in names if _is_option(name, self.step)]
        self.expected, self.also_right = next(iter(offered), None), tuple(offered[1:])


@dataclass(slots=True)
class Examples:
    found: list[Example] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    by_model: Mapping[str, ModelLabel] = field(default_factory=dict)

    @property
    def teacher(self) -> str | None:
        """The model that wrote or labelled the most of these."""
        names = Counter(example.teacher for example in self.found if example.teacher)
        names.update(label.labeller for label in self.by_model.values() if not label.checked)
        return max(names, key=names.__getitem__, default=None)

    @property
    def labelled(self) -> bool:
        return any(each.expected and each.origin == "label" for each in self.found)


def tests_among(examples: Sequence[Example]) -> list[int]:
    """The positions of those that measure and calibrate a fit: real steps, if there are enough."""
    known = [n for n, each in enumerate(examples) if each.expected and each.origin != "agreement"]
    real = [number for number in known if not examples[number].is_invented]
    return real if len(real) >= _FEWEST_REAL_TESTS else known


def add_decisions(
    examples: Examples,
    rows: Sequence[Row],
    labels: Mapping[str, Expected],
    grades: Mapping[str, Grade],
) -> None:
    """Labels outrank grades. With neither, and no cases, the chat model's picks serve."""
    recorded = [
        Example(row.content.step, row.conversation, row=row)
        for row in rows
        if row.content and row.content.step.tools
    ]
    if lacking := len(rows) - len(recorded):
        advice = "record with RUNNERUP_CAPTURE_CONTENT=log, and with the tools not hidden"
        if not recorded:
            raise UsageError(f"the decisions hold no text to learn from; {advice}")
        examples.warnings.append(f"Left out {count_of(lacking, 'decision')} with no text.")
    approved, rejected = _graded(rows, grades)
    expected = approved | dict(labels)
    unoffered = 0
    for example in recorded:
        assert example.row
        if tools := expected.get(example.row.span_id):
            example.accept(tools)
            unoffered += example.expected is None
    if unoffered:
        examples.warnings.append(
            f"Left out {count_of(unoffered, 'label')} naming no tool on offer."
        )
    examples.found += recorded
    settled = rejected | expected.keys()
    unlabelled = [each for each in recorded if each.row and each.row.span_id not in settled]
    if not examples.labelled:
        _adopt_picks(unlabelled, "chat_model")
    elif _only_disagreements(recorded):
        # `report` asks for labels on disagreements alone, which would teach only the exceptions.
        later_steps = any(each.expected and each.step.index for each in recorded)
        agreed = [
            e for e in unlabelled if e.row and e.row.agreed and (later_steps or not e.row.step)
        ]
        _adopt_picks(agreed, "agreement")


def _graded(
    rows: Sequence[Row], grades: Mapping[str, Grade]
) -> tuple[dict[str, Expected], set[str]]:
    """The right tool where a grade gives it, and the decisions of runs that were graded wrong."""
    expected: dict[str, Expected] = {}
    rejected: set[str] = set()
    for run in runs_of(rows) if grades else ():
        if grade := grades.get(run[0].span_id):
            if False in (grade.code, grade.judge):
                rejected.update(row.span_id for row in run)
            elif grade.judge:
                expected |= {row.span_id: row.called[:1] for row in run if row.called}
            if grade.expected:
                expected[run[0].span_id] = grade.expected
    return expected, rejected


def _is_option(tool: str, step: Step) -> bool:
    return tool in map(option_name, step.options)


def _only_disagreements(recorded: Sequence[Example]) -> bool:
    agreed = [each.row.agreed for each in recorded if each.expected and each.row]
    return agreed.count(False) > _SHARE_OF_DISAGREEMENTS * len(agreed)


def _adopt_picks(examples: Sequence[Example], origin: Literal["chat_model", "agreement"]) -> None:
    for example in examples:
        row = example.row
        if row and row.has_own_pick and _is_option(row.first_called[0], example.step):
            example.expected, example.origin = row.first_called[0], origin
