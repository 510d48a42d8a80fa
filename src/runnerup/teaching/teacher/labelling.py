"""Asking the teacher what was right at one step. It sees neither model's pick."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from runnerup.formats.fields import to_json
from runnerup.models.chat.clients.common import Prompt
from runnerup.models.chat.replies import fields_in
from runnerup.models.hosted.question import Limits, Question, chat_instructions
from runnerup.records.labels.expected import NO_TOOL_WORDS, Expected
from runnerup.selection import NO_TOOL, Step, option_name
from runnerup.support.words import clip
from runnerup.teaching.teacher.agents import describe
from runnerup.teaching.teacher.teacher import Request

_LIMITS = Limits(options=512, request_bytes=512 * 1024)
_REASON_CHARACTERS = 300
_ANSWER = (
    'Reply with one JSON object and nothing else, with two keys. Under "reason", write one short '
    'sentence. Under "actions", write a list with the name of the right action. List several only '
    "if each is a right next step. If the conversation does not let you tell, leave the list empty."
)
_QUESTION = (
    "Which action comes next? Do not continue the conversation. Choose{names}, and reply in this "
    'form: {{"reason": "one sentence", "actions": ["name"]}}'
)
_NAMES_REPEATED = 30


class TeacherLabel(NamedTuple):
    expected: Expected
    """Empty where the teacher abstains."""
    reason: str = ""


def label_request(step: Step) -> Request[TeacherLabel]:
    question = Question.of(step, _LIMITS)
    tools = {tool.name: tool for tool in step.tools}
    actions = [
        {"name": name, "does": question.descriptions[name]}
        if option is None
        else describe(tools[option], name)
        for name, option in question.options.items()
    ]
    # Without the names and the form at the very end, a small model carries the conversation on.
    names = f" from {to_json(list(question.options))}" if len(actions) <= _NAMES_REPEATED else ""
    content = f"{to_json(question.entries)}\n\n{_QUESTION.format(names=names)}"
    prompt = Prompt(chat_instructions(actions, _ANSWER), content)
    return Request(prompt, partial(_read_label, question.options))


def _read_label(options: Mapping[str, str | None], text: str) -> TeacherLabel | None:
    fields = dict(fields_in(text, ("reason", "actions", "action")))
    answer = fields.get("actions", fields.get("action", text.strip("`'\". \n")))
    if (expected := options_named(answer, options)) is None:
        return None
    return TeacherLabel(expected, clip(str(fields.get("reason") or ""), _REASON_CHARACTERS))


def options_named(written: object, options: Mapping[str, str | None]) -> Expected | None:
    """`None` if any name was not offered, since the others may be as wrong."""
    names = [
        _option(each, options) for each in (written if isinstance(written, list) else [written])
    ]
    return None if None in names else tuple(dict.fromkeys(filter(None, names)))


def _option(written: object, options: Mapping[str, str | None]) -> str | None:
    name = str(written.get("name") if isinstance(written, dict) else written or "").strip()
    alike = [label for label in options if label.casefold() == name.casefold()]
    if name in options or len(alike) == 1:
        return option_name(options[name if name in options else alike[0]])
    return NO_TOOL if name.casefold() in NO_TOOL_WORDS and None in options.values() else None
