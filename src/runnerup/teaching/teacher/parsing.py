"""Turning what the teacher wrote into cases. Every whole example counts, however it is wrapped."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runnerup.formats.fields import arguments_of, to_json
from runnerup.models.chat.replies import STRING, fields_in, value_at
from runnerup.selection import NO_TOOL, Message, Tool, ToolCall
from runnerup.teaching.teacher.agents import Agent
from runnerup.teaching.teacher.cases import Case
from runnerup.teaching.teacher.labelling import option_named

_MESSAGE_KEYS = ("user", "message", "text", "content")
_ITEM = re.compile(rf"(?:^|[\[,])[ \t]*+(?:\d+[.)]|[-*•])?[ \t]*+({STRING})(?!\s*:)", re.MULTILINE)
_LISTED_LINE = re.compile(r"^[ \t]*+(?:\d+[.)]|[-*•])[ \t]++(.+)", re.MULTILINE)
_CALL_ID = "call_1"


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads the replies about one tool, or about no tool. Each method gives cases, or `None`."""

    agent: Agent
    target: Tool | None
    options: Mapping[str, str | None]

    @property
    def _name(self) -> str:
        return self.target.name if self.target else NO_TOOL

    def openings(self, text: str, kind: str = "opening") -> list[Case] | None:
        said = filter(self._is_speech, _messages_in(text))
        return [self._case(kind, self._name, Message("user", each)) for each in said] or None

    def near_misses(self, text: str) -> list[Case] | None:
        return self.openings(text, "near_miss")

    def follow_ups(self, text: str) -> list[Case] | None:
        return [
            self._case(
                "follow_up",
                self._name,
                Message("user", first),
                Message("assistant", answer),
                Message("user", second),
            )
            for first, answer, second in _records(text, ("user", "assistant", "follow_up"))
            if self._is_speech(first) and isinstance(answer, str) and self._is_speech(second)
        ] or None

    def after_results(self, text: str) -> list[Case] | None:
        cases = []
        for said, arguments, result, then in _records(
            text, ("user", "arguments", "result", "next")
        ):
            expected = option_named(then, self.options)
            if self._is_speech(said) and result is not None and expected:
                call = ToolCall(self._name, arguments_of(arguments), _CALL_ID)
                returned = result if isinstance(result, str) else to_json(result)
                messages = (
                    Message("user", said),
                    Message("assistant", tool_calls=(call,)),
                    Message("tool", returned, tool_call_id=_CALL_ID),
                )
                cases.append(self._case("after_result", expected, *messages))
        return cases or None

    def _case(self, kind: str, expected: str, *messages: Message) -> Case:
        return Case(self.agent.step(*messages), (expected,), kind)

    def _is_speech(self, text: object) -> bool:
        """A weak teacher writes placeholders, or the call itself, in a user's place."""
        if not isinstance(text, str) or not any(map(str.isalnum, text)):
            return False
        names_a_tool = any("_" in name and name in text for name in self.options)
        return not (names_a_tool or text.startswith('{"'))


def _messages_in(text: str) -> list[str]:
    """From a list of objects, else a list of strings, else a numbered or bulleted list."""
    if keyed := [value for _, value in fields_in(text, _MESSAGE_KEYS) if isinstance(value, str)]:
        return keyed
    quoted = [value[0] for item in _ITEM.finditer(text) if (value := value_at(item[1], 0))]
    listed = [re.sub(r'^"(.*)",?$', r"\1", line.strip()) for line in _LISTED_LINE.findall(text)]
    return max(quoted, listed, key=len)


def _records(text: str, keys: Sequence[str]) -> Iterator[list[Any]]:
    """The values of each example, with `None` for a missing one. A repeated key starts the next."""
    record: dict[str, Any] = {}
    for key, value in fields_in(text, keys):
        if key in record:
            yield list(map(record.get, keys))
            record = {}
        record[key] = value
    yield list(map(record.get, keys))
