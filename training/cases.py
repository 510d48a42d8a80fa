"""Labelled steps, and the two file formats that hold them."""

import gzip
import json
import zlib
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from runnerup.formats.messages import read_messages
from runnerup.formats.tools import read_tools
from runnerup.selection import NO_TOOL, Message, Step, Tool, ToolCall

WRITTEN = Path(__file__).with_name("agents")
HELD_OUT = Path(__file__).with_name("held_out")
_PARTS = 16
_FROM_ONE_POOL = ("general", "developer", "catalogues", "desks")
"""The agents of these files draw on one pool of tools or sentences, so none can be held out."""
_PROMPTS = ("user", "tool")


class Case(NamedTuple):
    step: Step
    right: tuple[str | None, ...]
    """Any of these options is right."""
    source: str
    agent: str
    conversation: str
    language: str = "en"
    unserved: bool = False
    """Whether the answer is no tool once the right one is taken off the menu."""


def part_of(agent: str) -> str:
    """One written agent in 16 is held out for development, and one for testing."""
    name = agent.partition("/")[0]  # `name/es` has the tools of `name`, so they stay together.
    return {0: "development", 1: "test"}.get(zlib.crc32(name.encode()) % _PARTS, "training")


def written_cases(part: str) -> list[Case]:
    return [
        case
        for path in sorted(WRITTEN.glob("*.jsonl"))
        for agent in read_agents(path)
        if ("training" if path.stem in _FROM_ONE_POOL else part_of(agent["agent"])) == part
        for case in cases_of(agent, path.stem)
    ]


def held_out_cases(name: str) -> list[Case]:
    return [c for agent in read_agents(HELD_OUT / f"{name}.jsonl") for c in cases_of(agent, name)]


def read_agents(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def cases_of(agent: dict, source: str) -> Iterator[Case]:
    """Each opening is a case, and so is each call and each reply of a dialogue."""
    tools = tuple(Tool(**tool) for tool in agent["tools"])
    name, language = agent["agent"], agent.get("language", "en")
    start = (Message("system", agent["instructions"]),) if agent.get("instructions") else ()
    openings = [
        [{"user": text}, {"reply": ""} if label == NO_TOOL else {"call": label}]
        for label, texts in agent.get("openings", {}).items()
        for text in texts
    ]
    for number, dialogue in enumerate(openings + agent.get("dialogues", [])):
        messages = start
        for turn in dialogue:
            # Some public dialogues have the assistant speak first, or twice in a row.
            if ("call" in turn or "reply" in turn) and messages and messages[-1].role in _PROMPTS:
                right = (turn.get("call"), *turn.get("also_right", ()))
                step = Step(messages, tools)
                unserved = number < len(openings) and right[0] in agent.get("unserved", ())
                yield Case(step, right, source, name, f"{name}:{number}", language, unserved)
            messages += (_message(turn),)


def _message(turn: dict) -> Message:
    if "call" in turn:
        return Message("assistant", "", (ToolCall(turn["call"], turn.get("arguments", "{}")),))
    ((speaker, text),) = turn.items()
    return Message({"user": "user", "reply": "assistant", "result": "tool"}[speaker], text)


def converted_cases(path: Path) -> list[Case]:
    """Gzipped JSON lines with `id`, and `messages` and `tools` in OpenAI's format.

    A line with `expected` and `group` is one case. Any other is a whole run, in which each move of
    the agent counts as right.
    """
    source, cases = path.name.partition(".")[0], []
    with gzip.open(path) as lines:
        for row in map(json.loads, lines):
            step = Step(read_messages(row["messages"]), read_tools(row["tools"]).tools)
            moves = [(step, (row["expected"],))] if "expected" in row else _moves(step)
            cases += [Case(*move, source, row.get("group", row["id"]), row["id"]) for move in moves]
    return cases


def _moves(run: Step) -> Iterator[tuple[Step, tuple[str | None, ...]]]:
    for number, (before, message) in enumerate(pairwise(run.messages), 1):
        if message.role == "assistant" and before.role in _PROMPTS:
            called = tuple(call.name for call in message.tool_calls)
            yield Step(run.messages[:number], run.tools), called or (None,)
