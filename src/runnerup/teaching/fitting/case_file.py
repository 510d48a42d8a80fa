"""Reading a file of cases: JSON lines with `messages`, `tools` and `expected`.

A line with only `tools` or `instructions` gives them to the cases below it that have no `tools`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from runnerup.formats.messages import read_text
from runnerup.formats.steps import read_step
from runnerup.records.files.compressed import start_of
from runnerup.records.files.tables import Entry, read_table
from runnerup.records.files.text import Decoder
from runnerup.records.labels.expected import as_typed
from runnerup.records.labels.matching import tools_named
from runnerup.records.labels.reading import EXPECTED, LOGGED, Label
from runnerup.rules.plan import conversation_of
from runnerup.selection import NO_TOOL, Message, UsageError
from runnerup.teaching.fitting.examples import FEWEST_CONVERSATIONS, Example

_START_BYTES = 4096
_SHARED = frozenset(("tools", "instructions"))


def holds_cases(source: str) -> bool:
    """Whether a SOURCE is a file of cases, not of spans."""
    start = start_of(source, _START_BYTES)
    marks = ("messages", EXPECTED, *_SHARED)
    return '"resourceSpans"' not in start and any(f'"{mark}"' in start for mark in marks)


def read_case_file(path: str, decoder: Decoder) -> list[Example]:
    shared: dict[str, Any] = {}
    examples, groups = [], []
    for entry in read_table(path, [["messages"], ["tools"], [EXPECTED]], decoder):
        if entry.cells.keys() <= _SHARED:
            shared |= entry.cells
        else:
            examples.append(_example(entry, {} if "tools" in entry.cells else shared))
            groups.append(entry.text("group"))
    # A file cut from a larger set may be all one group, which leaves nothing to hold out.
    if len(set(groups)) >= FEWEST_CONVERSATIONS:
        for example, group in zip(examples, groups, strict=True):
            example.conversation = group or example.conversation
    return [example for example in examples if example.expected]


def _example(entry: Entry, shared: dict[str, Any]) -> Example:
    try:
        step = read_step(entry.cells.get("messages"), entry.cells.get("tools", shared.get("tools")))
    except UsageError as error:
        raise UsageError(f"{entry.place}: {error}") from None
    if instructions := read_text(shared.get("instructions")):
        step = replace(step, messages=(Message("system", instructions), *step.messages))
    teacher = entry.text("teacher")
    is_invented = bool(teacher) and entry.text("kind") != LOGGED
    example = Example(step, conversation_of(step), teacher=teacher, is_invented=is_invented)
    cell = entry.cells.get(EXPECTED, "")
    if written := NO_TOOL if cell is None else as_typed(cell):
        label = Label(expected=written, place=entry.place)
        example.accept(tools_named(label, [tool.name for tool in step.tools]))
    return example
