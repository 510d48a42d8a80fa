"""Which decision each label belongs to."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from runnerup.formats.handoffs import HANDOFF, TARGET_ARGUMENTS
from runnerup.records.labels.expected import NO_TOOL_WORDS, Expected, as_text, names_in
from runnerup.records.labels.reading import KEYS, Label, unclear_labellers
from runnerup.records.traces.rows import TOOL, Row, message_key
from runnerup.rules.plan import conversation_of
from runnerup.selection import NO_TOOL, Message, Step, UsageError
from runnerup.support.words import clip, count_of, suggest

_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?")
_WELL_FORMED = re.compile(r"\w{16}|\w{32}")
_PROBLEMS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class ModelLabel:
    labeller: str
    expected: Expected
    """Empty where the model abstained."""
    checked: bool = False
    """A person has labelled the same decision, and that label is the one that counts."""


@dataclass(slots=True)
class Matched:
    """By span id."""

    by_person: dict[str, Expected] = field(default_factory=dict)
    by_model: dict[str, ModelLabel] = field(default_factory=dict)
    unmatched: list[Label] = field(default_factory=list)
    about_labellers: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, expected: Mapping[str, Expected], by_model: Mapping[str, ModelLabel]) -> Matched:
        by_person = {
            span_id: tools
            for span_id, tools in expected.items()
            if span_id not in by_model or by_model[span_id].checked
        }
        return cls(by_person, dict(by_model))

    @property
    def expected(self) -> dict[str, Expected]:
        """A person's label where there is one, and otherwise a model's."""
        modelled = {span_id: label.expected for span_id, label in self.by_model.items()}
        return {span_id: tools for span_id, tools in modelled.items() if tools} | self.by_person

    def add(self, span_id: str, expected: Expected, labeller: str = "") -> None:
        """The first label of a person stays, and so does the first of a model."""
        earlier = self.by_model.get(span_id)
        if not labeller:
            self.by_person.setdefault(span_id, expected)
            if earlier:
                self.by_model[span_id] = replace(earlier, checked=True)
        elif not (earlier and earlier.expected):
            self.by_model[span_id] = ModelLabel(labeller, expected, span_id in self.by_person)

    def fill_from(self, weaker: Matched) -> None:
        for span_id, expected in weaker.by_person.items():
            self.add(span_id, expected)
        for span_id, label in weaker.by_model.items():
            self.add(span_id, label.expected, label.labeller)

    @property
    def warnings(self) -> list[str]:
        if not self.unmatched:
            return self.about_labellers
        first = self.unmatched[0]
        warning = f"No decision matches {count_of(len(self.unmatched), 'label')}"
        warning += f", such as {first.place}."
        if not (first.span_id or first.trace_id):
            warning += " Matching by message may need the text: see RUNNERUP_CAPTURE_CONTENT."
        return [*self.about_labellers, warning]


def tools_named(label: Label, tools: Collection[str]) -> Expected:
    """The tools that a label accepts. Raises `UsageError` with a suggestion."""
    names = names_in(label.expected, tools) or [label.expected]
    named = (_targets(name, tools) or [_tool_named(name, tools, label.place)] for name in names)
    return tuple(dict.fromkeys(chain.from_iterable(named)))


def with_targets(expected: Expected, tools: Collection[str]) -> Expected:
    """For a stored label, which may name a handoff tool alone."""
    return tuple(chain.from_iterable(_targets(name, tools) or [name] for name in expected))


def _targets(name: str, tools: Collection[str]) -> list[str]:
    """A label that names a tool for handing off, and no agent, covers every agent."""
    if (name := name.casefold()) not in TARGET_ARGUMENTS:
        return []
    return sorted(tool for tool in tools if tool.partition(":")[0] in (name, HANDOFF))


def _tool_named(name: str, tools: Collection[str], place: str) -> str:
    if name in tools:
        return name
    folded = name.casefold()
    if len(alike := [tool for tool in tools if tool.casefold() == folded]) == 1:
        return alike[0]
    if folded in NO_TOOL_WORDS:
        return NO_TOOL
    hint = suggest(name, {*tools, NO_TOOL})
    raise UsageError(f"{place}: no tool is named {clip(name, 60)!r}; {hint}")


def tools_in(rows: Sequence[Row]) -> set[str]:
    """Every tool that was offered or called."""
    return set[str]().union(*{tools for r in rows for tools in (r.offered, r.called, r.replaced)})


def match_labels(labels: Iterable[Label], rows: Sequence[Row]) -> Matched:
    """Match to rows that are oldest first. A span id outranks a trace id, and that a message.

    A person's label outranks any model's.
    """
    labels = sorted(labels, key=lambda label: (not label.span_id, not label.trace_id))
    matched = Matched(about_labellers=list(unclear_labellers(labels)))
    if not labels:
        return matched
    index = _Index(labels, rows)
    tools = tools_in(rows)
    given: dict[str, Label] = {}
    problems = []
    for label in labels:
        try:
            found = index.find(label)
            if not found:
                matched.unmatched.append(label)
                continue
            named = tools_named(label, tools) if label.expected else ()
            for row in found:
                matched.add(row.span_id, named, label.labeller)
                if label.labeller:
                    continue
                earlier = given.setdefault(row.span_id, label)
                kept = matched.by_person[row.span_id]
                if set(kept) != set(named) and _key_of(earlier) == _key_of(label):
                    raise UsageError(
                        f"{label.place} says {as_text(named)} where {earlier.place} says "
                        f"{as_text(kept)}; keep one"
                    )
        except UsageError as problem:
            problems.append(str(problem))
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        ending = f" | and {more:,} more" if more > 0 else ""
        raise UsageError(" | ".join(problems[:_PROBLEMS_SHOWN]) + ending)
    return matched


def _key_of(label: Label) -> str:
    return next((key for key in KEYS if getattr(label, key)), "")


def _conversation_opened_by(message: str) -> str:
    return conversation_of(Step((Message("user", message),), ()))


def _meant_by(label: Label, rows: list[Row]) -> list[Row]:
    """One message may be routed and then answered. A label is for the choice it could settle."""
    if len({row.point for row in rows}) < 2:
        return rows
    named = {name.casefold() for name in names_in(label.expected)}
    points = {row.point for row in rows if named.intersection(map(str.casefold, row.offered))}
    return [row for row in rows if row.point in (points or {TOOL})]


class _Index:
    """Only the rows that some label names, since there may be a million others."""

    def __init__(self, labels: Sequence[Label], rows: Sequence[Row]) -> None:
        self._rows = rows
        self._numeric: dict[str, list[str]] = {}
        spans = {label.span_id for label in labels}
        traces = {label.trace_id for label in labels}
        messages = {label.message for label in labels if _key_of(label) == "message"}
        keys, openings = (
            set(map(message_key, messages)),
            set(map(_conversation_opened_by, messages)),
        )
        self._found: dict[tuple[str, object], list[Row]] = defaultdict(list)
        for row in rows:
            if row.span_id in spans:
                self._found["span_id", row.span_id].append(row)
            if row.step > 0:
                continue
            if row.trace_id in traces:
                self._found["trace_id", row.trace_id].append(row)
            if row.message_key in keys:
                self._found["message", row.message_key].append(row)
            elif row.message_key is None and row.conversation in openings:
                self._found["opening", row.conversation].append(row)

    def find(self, label: Label) -> list[Row]:
        key = _key_of(label)
        if key == "message":
            # With no text, a conversation's hash still gives its opening message away. Its later
            # turns share that hash, but only a replay also gets the same probabilities.
            turns = self._found["opening", _conversation_opened_by(label.message)]
            replays = [row for row in turns if row.probabilities == turns[0].probabilities]
            return _meant_by(label, self._found[key, message_key(label.message)] + replays)
        found = _meant_by(label, self._found[key, getattr(label, key)])
        if not found:
            self._refuse_mangled(label, key)
        key_of_message = message_key(label.message)
        return ([row for row in found if row.message_key == key_of_message] or found)[:1]

    def _refuse_mangled(self, label: Label, key: str) -> None:
        written = getattr(label, key)
        if not _NUMBER.fullmatch(written):
            return
        if key not in self._numeric:
            known = {getattr(row, key) for row in self._rows}
            self._numeric[key] = sorted(filter(_NUMBER.fullmatch, known))
        close = [known for known in self._numeric[key] if _may_become(known, written)]
        if written not in self._numeric[key] and (close or not _WELL_FORMED.fullmatch(written)):
            hint = f"did you mean {close[0]}? " if len(close) == 1 else ""
            raise UsageError(
                f"{label.place}: a spreadsheet seems to have turned the {key} into the number "
                f"{written}; {hint}Format that column as text, and copy the id in again"
            )


def _may_become(identifier: str, number: str) -> bool:
    """Whether a spreadsheet that read the id as a number could have saved it as this one."""
    if _WELL_FORMED.fullmatch(number):  # It keeps 15 digits, and pads with zeros.
        return number[0] != "0" and number == identifier[:15].ljust(len(identifier), "0")
    mantissa, exponent, _ = number.replace(",", ".").partition("e")
    tolerance = 10.0 ** -len(mantissa.partition(".")[2]) if exponent else 1e-14
    return math.isclose(float(identifier), float(number.replace(",", ".")), rel_tol=tolerance)
