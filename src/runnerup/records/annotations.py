"""Labels and grades as Phoenix annotations, on a run's first decision."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from runnerup.records.grades import CORRECT, DIAGNOSES, Grade
from runnerup.records.labels.expected import as_text
from runnerup.records.labels.reading import EXPECTED, Label
from runnerup.records.traces.phoenix import Phoenix
from runnerup.support.frontend import Advance

CODE_CHECK, JUDGE, DIAGNOSIS = "first_tool", "tool_judge", "diagnosis"
_LABEL_NAMES = (EXPECTED, "expected_tool")
_IDENTIFIER = "runnerup"
_INCORRECT, _UNDECIDED = "incorrect", "undecided"
_BATCH = 100
_SECONDS_BETWEEN_WRITES = 1.0


def read_annotations(
    projects: Mapping[str, Sequence[str]], advance: Advance
) -> tuple[list[Label], dict[str, Grade]]:
    """Each kind of annotator's latest label on each span, and the grades of `runnerup grade`."""
    phoenix = Phoenix()
    labels, grades = {}, {}
    for project, span_ids in projects.items():
        named = (*_LABEL_NAMES, CODE_CHECK, JUDGE)
        for annotation in phoenix.annotations(project, span_ids, named, advance):
            span_id, result = annotation["span_id"], annotation.get("result") or {}
            if annotation["name"] in _LABEL_NAMES:
                # A free-form annotation keeps what was typed as its explanation.
                if tool := (result.get("label") or result.get("explanation") or "").strip():
                    place = f"the annotation on span {span_id}"
                    kind = annotation.get("annotator_kind")
                    by = "" if kind == "HUMAN" else f"Phoenix's {kind or 'unnamed'} annotator"
                    labels[span_id, by] = Label(
                        expected=tool, span_id=span_id, labeller=by, place=place
                    )
            elif annotation.get("identifier") == _IDENTIFIER:
                with suppress(LookupError, TypeError):  # Someone has edited it.
                    grades[span_id] = Grade.from_json(annotation["metadata"])
    return list(labels.values()), grades


def annotations_of(grade: Grade) -> Iterator[dict[str, Any]]:
    def annotation(name: str, kind: str, result: dict[str, Any]) -> dict[str, Any]:
        return {
            "span_id": grade.span_id,
            "name": name,
            "annotator_kind": kind,
            "identifier": _IDENTIFIER,
            "result": result,
            "metadata": {} if name == DIAGNOSIS else grade.as_json(),
        }

    if grade.code is not None:
        why = f"Expected {as_text(grade.expected)}; called {grade.called}."
        yield annotation(CODE_CHECK, "CODE", annotation_result(grade.code, why))
    if grade.votes:
        yield annotation(JUDGE, "LLM", annotation_result(grade.judge, grade.explanation))
    if grade.code is not None and grade.votes:
        # Written even when undecided, so that it replaces the diagnosis of an earlier grading.
        kind = grade.diagnosis or _UNDECIDED
        yield annotation(DIAGNOSIS, "CODE", {"label": kind, "explanation": DIAGNOSES.get(kind)})


def filter_for_failures(grades: Sequence[Grade]) -> str | None:
    """A Phoenix filter that finds some of these runs, if any failed."""
    written = {(a["name"], a["result"]["label"]) for g in grades for a in annotations_of(g)}
    failures = [(DIAGNOSIS, kind) for kind in DIAGNOSES if kind != CORRECT]
    for name, label in (*failures, (CODE_CHECK, _INCORRECT), (JUDGE, _INCORRECT)):
        if (name, label) in written:
            return f"annotations['{name}'].label == '{label}'"
    return None


def annotation_result(correct: bool | None, explanation: str) -> dict[str, Any]:
    if correct is None:
        return {"label": _UNDECIDED}
    label = CORRECT if correct else _INCORRECT
    return {"label": label, "score": float(correct), "explanation": explanation}


class PhoenixGrades:
    """Keeps grades in Phoenix, in batches that are at most about a second late."""

    def __init__(self, grades: Mapping[str, Grade]) -> None:
        self.grades = dict(grades)
        self._phoenix = Phoenix()
        self._unsent: dict[str, Grade] = {}
        self._sent_at = float("-inf")

    def save(self, grade: Grade) -> None:
        self.grades[grade.span_id] = self._unsent[grade.span_id] = grade
        late = time.monotonic() - self._sent_at > _SECONDS_BETWEEN_WRITES
        if late or len(self._unsent) >= _BATCH:
            self.close()

    def close(self) -> None:
        self._phoenix.annotate(
            [a for grade in self._unsent.values() for a in annotations_of(grade)]
        )
        self._unsent.clear()
        self._sent_at = time.monotonic()
