"""The calls that contradict a confident pick, on the steps where the model is reliable."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from runnerup.records.labels.expected import Expected
from runnerup.records.labels.matching import Matched
from runnerup.records.traces.rows import Row
from runnerup.report.findings.finding import Kind
from runnerup.selection import NO_TOOL, Point
from runnerup.settings.model_kinds import LOCAL
from runnerup.support.words import count_of, percent

LEAST_CONFIDENCE = 0.6
_MOST_IN_JSON = 1000


KINDS = {
    "needless_call": Kind("needless call", "A tool was called where none seems needed"),
    "missed_call": Kind("missed call", "No tool was called where one seems needed"),
    "wrong_tool": Kind("wrong tool", "Another tool seems to fit better"),
}


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    """The suspicious calls of one tool where the decision model picked one other."""

    kind: str
    called: str
    choice: str
    rows: list[Row]

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def is_of_tools(self) -> bool:
        """And not only of routes, which `check` cannot send again."""
        return any(row.point == Point.TOOL for row in self.rows)


class Checked(NamedTuple):
    """How many calls have a label, and how many of those it shows to be wrong."""

    labelled: int
    wrong: int

    @classmethod
    def of(cls, rows: Sequence[Row], expected: Mapping[str, Expected]) -> Checked:
        return cls(len(rows), sum(was_wrong(row, expected[row.span_id]) for row in rows))

    def as_text(self) -> str:
        return f"{percent(self.wrong / self.labelled)} ({self.wrong:,} of {self.labelled:,})"


@dataclass(frozen=True, slots=True)
class Suspicious:
    rows: list[Row]
    """Least likely first, here and in each group."""
    groups: list[Group]
    """Largest first."""
    compared: int
    """Calls that could have been flagged."""
    unjudged: int
    """Steps that could not, such as later ones under the embedded model."""
    flagged: Checked
    others: Checked
    model_labelled: int
    """How many of the labels behind those two are a model's."""

    @property
    def kinds(self) -> dict[str, int]:
        return {kind: sum(g.count for g in self.groups if g.kind == kind) for kind in KINDS}

    @property
    def headline(self) -> str:
        if not self.compared:
            return "No choice of tool could be judged"
        if not self.rows:
            return f"Nothing looks suspicious in {count_of(self.compared, 'call')}"
        verb = "looks" if len(self.rows) == 1 else "look"
        return f"{len(self.rows):,} of {count_of(self.compared, 'call')} {verb} suspicious"

    @property
    def explanation(self) -> list[str]:
        sentences = [
            f"A call is suspicious if the decision model picks another option with confidence "
            f"{LEAST_CONFIDENCE} or more."
        ]
        if self.unjudged:
            sentences.append(
                f"It could not judge {count_of(self.unjudged, 'step')}: the embedded model is "
                "reliable only on opening messages, and both models' own picks must be known."
            )
        return [*sentences, self.against_labels or "Either model may be the one that is wrong."]

    @property
    def against_labels(self) -> str:
        if not self.flagged.labelled:
            return ""
        against = (
            f", against {self.others.as_text()} of other calls" if self.others.labelled else ""
        )
        words = f"Of those with a label, {self.flagged.as_text()} were really wrong{against}."
        if self.model_labelled:
            words += f" A model wrote {self.model_labelled:,} of these labels."
        return words

    def as_json(self) -> dict[str, Any]:
        return {
            "suspicious": [_item(row) for row in self.rows[:_MOST_IN_JSON]],
            "suspicious_summary": {
                "count": len(self.rows),
                "compared": self.compared,
                "unjudged": self.unjudged,
                "kinds": self.kinds,
                "groups": [
                    {"kind": g.kind, "called": g.called, "choice": g.choice, "count": g.count}
                    for g in self.groups
                ],
                **self.flagged._asdict(),
                "others": self.others._asdict(),
                "model_labelled": self.model_labelled,
            },
        }


def find_suspicious(rows: Sequence[Row], labels: Matched) -> Suspicious:
    compared = [row for row in rows if _can_be_judged(row)]
    flagged = sorted(filter(is_suspicious, compared), key=attrgetter("called_probability"))
    by_pair = defaultdict(list)
    for row in flagged:
        by_pair[row.first_called[0], row.choice or ""].append(row)
    groups = [Group(kind_of(inside[0]), *pair, inside) for pair, inside in by_pair.items()]
    groups.sort(key=attrgetter("count"), reverse=True)
    expected, by_person = labels.expected, labels.by_person
    labelled = [row for row in compared if row.span_id in expected]
    return Suspicious(
        rows=flagged,
        groups=groups,
        compared=len(compared),
        unjudged=len(rows) - len(compared),
        flagged=Checked.of([row for row in labelled if is_suspicious(row)], expected),
        others=Checked.of([row for row in labelled if not is_suspicious(row)], expected),
        model_labelled=sum(row.span_id not in by_person for row in labelled),
    )


def is_reliable(row: Row) -> bool:
    """On real runs the embedded model, fitted or not, often errs past the opening message."""
    return row.is_opening or row.model.partition(":")[0] != LOCAL.kind


def _can_be_judged(row: Row) -> bool:
    return row.called_probability is not None and is_reliable(row)


def is_suspicious(row: Row) -> bool:
    return (
        _can_be_judged(row)
        and row.agreed is False
        and row.confidence >= LEAST_CONFIDENCE
        and 2 * (row.called_probability or 0) < max(row.probabilities, default=0.0)
    )


def kind_of(row: Row) -> str:
    if row.choice == NO_TOOL:
        return "needless_call"
    return "missed_call" if row.first_called[0] == NO_TOOL else "wrong_tool"


def was_wrong(row: Row, expected: Expected) -> bool:
    return row.first_called[0] not in expected


def _item(row: Row) -> dict[str, Any]:
    return {
        "span_id": row.span_id,
        "trace_id": row.trace_id,
        "kind": kind_of(row),
        "called": row.called,
        **({"first_called": row.replaced} if row.replaced else {}),
        "called_probability": row.called_probability,
        "choice": row.choice,
        "confidence": row.confidence,
        "step": row.step,
        "point": row.point,
        "agent": row.agent,
        "message": row.message,
    }
