"""A run's two grades, what they mean together, and the file that keeps them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runnerup.records.files.journal import Journal, lines_of
from runnerup.records.labels.expected import Expected, from_json, to_json
from runnerup.selection import UsageError

VERSION = 1
_MARK = "runnerup_grade"
CORRECT = "correct"
DIAGNOSES: Mapping[str, str] = {
    "wrong_selection": "Both graders say no: the selection was wrong",
    "wrong_arguments_or_answer": "Only the judge says no: the arguments or the answer were wrong",
    "other_path_or_wrong_label": "Only the code check says no: another valid path or a wrong label",
    CORRECT: "Both graders say yes",
}
_DIAGNOSIS_OF = dict(
    zip([(False, False), (True, False), (False, True), (True, True)], DIAGNOSES, strict=True)
)


@dataclass(frozen=True, slots=True)
class Vote:
    correct: bool | None
    """`None` for a reply that could not be read, which is no vote."""
    explanation: str = ""


def majority(votes: Iterable[Vote]) -> Vote:
    """A vote of the winning side; no vote at a tie."""
    cast = list(votes)
    yes, no = ([vote for vote in cast if vote.correct is side] for side in (True, False))
    return Vote(None) if len(yes) == len(no) else max(yes, no, key=len)[0]


def code_check(called: Sequence[str], expected: Expected) -> bool | None:
    """Whether the first tool really called is an expected one; `None` if either is unknown."""
    return called[0] in expected if called and expected else None


def diagnose(code: bool | None, judge: bool | None) -> str | None:
    return None if code is None or judge is None else _DIAGNOSIS_OF[code, judge]


@dataclass(slots=True, kw_only=True)
class Grade:
    span_id: str
    """Of the run's first decision."""
    trace_id: str = ""
    expected: Expected = ()
    labeller: str = ""
    """The model that wrote `expected`, if a model did."""
    called: str | None = None
    code: bool | None = None
    judge_model: str | None = None
    judge_server: str | None = None
    """`None` before 0.3.0, whose votes hold for any server."""
    fingerprint: str | None = None
    votes: list[Vote] = field(default_factory=list)

    @property
    def judge(self) -> bool | None:
        return majority(self.votes).correct

    @property
    def explanation(self) -> str:
        return majority(self.votes).explanation

    @property
    def diagnosis(self) -> str | None:
        return diagnose(self.code, self.judge)

    def as_json(self) -> dict[str, Any]:
        return {
            _MARK: VERSION,
            "span_id": self.span_id,
            "trace_id": self.trace_id,
            "expected": to_json(self.expected),
            **({"labeller": self.labeller} if self.labeller else {}),
            "called": self.called,
            "code": self.code,
            "judge": self.judge,
            "diagnosis": self.diagnosis,
            "judge_model": self.judge_model,
            "judge_server": self.judge_server,
            "fingerprint": self.fingerprint,
            "votes": [{"correct": v.correct, "explanation": v.explanation} for v in self.votes],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Grade:
        if stored[_MARK] > VERSION:
            raise UsageError("these grades were written by a newer runnerup; upgrade to read them")
        if not isinstance(stored["code"], bool | None):
            raise TypeError("`code` is not true, false or null")
        kept = ("trace_id", "called", "code", "judge_model", "fingerprint")
        return cls(
            span_id=str(stored["span_id"]),
            expected=from_json(stored["expected"]),
            labeller=str(stored.get("labeller") or ""),
            judge_server=stored.get("judge_server"),
            votes=[Vote(vote["correct"], str(vote["explanation"])) for vote in stored["votes"]],
            **{name: stored[name] for name in kept},
        )


def read_grades(path: str | Path) -> dict[str, Grade]:
    return GradeFile(path).stored()


class GradeFile(Journal):
    """Appends each vote as it arrives, and tidies up to one line per run when it closes."""

    grades: dict[str, Grade]

    def __init__(self, path: str | Path) -> None:
        super().__init__(path, _MARK, "a runnerup grade")

    def stored(self) -> dict[str, Grade]:
        """By span id. A later line replaces an earlier one."""
        return {grade.span_id: grade for grade in self.read(Grade.from_json)}

    def load(self) -> None:
        self.grades = self.stored()
        self.append([])  # Before any vote is paid for, prove that the file can be written.

    def save(self, grade: Grade) -> None:
        self.grades[grade.span_id] = grade
        self.append([grade.as_json()])

    def __exit__(self, *_: object) -> None:
        try:
            self.rewrite(lines_of([grade.as_json()]) for grade in self.grades.values())
        finally:
            super().__exit__()
