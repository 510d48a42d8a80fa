"""The file of cases that the teacher's work ends in, which a person may edit and fit again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runnerup.formats.messages import write_message
from runnerup.formats.tools import write_tool
from runnerup.records.files.journal import lines_of
from runnerup.records.files.writing import write_atomically
from runnerup.records.labels.expected import Expected, to_json
from runnerup.records.labels.reading import EXPECTED, LOGGED
from runnerup.selection import Step, UsageError
from runnerup.support.hashing import short_hash
from runnerup.teaching.asking.replies import ReplyFile
from runnerup.teaching.teacher.teacher import Teacher


@dataclass(frozen=True, slots=True)
class Case:
    step: Step
    expected: Expected
    kind: str


def without_repeats(cases: Iterable[Case]) -> list[Case]:
    """Where the teacher gave the same words two first answers, neither is believed."""
    alike: dict[object, list[Case]] = defaultdict(list)
    for case in cases:
        said = tuple(" ".join(m.content.casefold().split()) for m in case.step.messages)
        offered = tuple(tool.name for tool in case.step.tools)
        alike[said, offered, case.kind == LOGGED].append(case)
    return [same[0] for same in alike.values() if len({case.expected[0] for case in same}) == 1]


def refuse_edited(path: str, replies: ReplyFile) -> None:
    """Only a file that is as we left it may be replaced."""
    keys = {key for key, _server in replies.texts}
    if Path(path).exists() and _checksum_key(Path(path).read_bytes()) not in keys:
        raise UsageError(
            f"{path} has been edited, so it is kept; give it as SOURCE without --teacher, "
            "or name another file with --cases"
        )


def write_cases(path: str, cases: Sequence[Case], teacher: Teacher) -> None:
    lines = lines_of(_lines(cases, teacher.name))
    refuse_edited(path, teacher.replies)  # Again, since the teacher may have taken an hour.
    teacher.replies.save(_checksum_key(lines), "")
    write_atomically(path, lines, private=True)


def _lines(cases: Sequence[Case], teacher: str) -> Iterator[dict[str, Any]]:
    """Tools and instructions have a line of their own, and come again only where they change."""
    shared: dict[str, Any] = {}
    for case in sorted(cases, key=lambda case: [tool.name for tool in case.step.tools]):
        messages = list(map(write_message, case.step.messages))
        is_instructed = len(messages) > 1 and messages[0]["role"] == "system"
        instructions = messages.pop(0)["content"] if is_instructed else ""
        wanted = {"tools": list(map(write_tool, case.step.tools)), "instructions": instructions}
        if changed := {key: value for key, value in wanted.items() if shared.get(key) != value}:
            shared |= changed
            yield changed
        expected = to_json(case.expected)
        yield {EXPECTED: expected, "messages": messages, "kind": case.kind, "teacher": teacher}


def _checksum_key(content: bytes) -> str:
    return f"cases {short_hash(content.decode(errors='replace'))}"
