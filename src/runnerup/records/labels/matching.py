"""Which decision each label belongs to."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from runnerup.formats.handoffs import HANDOFF, TARGET_ARGUMENTS
from runnerup.records.labels.expected import NO_TOOL_WORDS, Expected, as_text, names_in
from runnerup.records.labels.index import RowIndex, key_of
from runnerup.records.labels.reading import Label, unclear_labellers
from runnerup.records.traces.rows import Row
from runnerup.selection import NO_TOOL, UsageError
from runnerup.support.words import clip, count_of, suggest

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
    index = RowIndex(labels, rows)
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
                if set(kept) != set(named) and key_of(earlier) == key_of(label):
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
