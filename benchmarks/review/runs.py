"""The writes that the reviewer is measured on, each marked right or wrong."""

from __future__ import annotations

import gzip
import importlib
import json
import random
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from runnerup.formats.messages import read_messages
from runnerup.formats.steps import read_step
from runnerup.rules.holding import reviewed_calls
from runnerup.selection import Write
from runnerup.settings import Settings

SEED = 0
_DOMAINS = ("travel", "customer_support", "shopping_assistant")
_RUNS_PER_DOMAIN = 16
_IDENTIFIER = re.compile(r"\b[A-Z]{2,4}-?[A-Z]*\d{2,}\w*")


@dataclass(frozen=True)
class Case:
    run: str
    write: Write
    mistake: str | None
    """`None` for a right write."""
    original: str | None = None
    """The arguments before a mistake was planted."""


def cases_in(path: Path) -> list[Case]:
    return list(_planted(path) if path.is_dir() else _marked(path))


def _writes(messages: list[dict[str, Any]], tools: list[Any]) -> Iterator[tuple[int, Write]]:
    for index, message in enumerate(messages):
        if message.get("tool_calls"):
            step, (reply,) = read_step(messages[:index], tools), read_messages([message])
            for position in reviewed_calls(step, reply, Settings()):
                yield index, Write.of(step, reply, position)


def _marked(path: Path) -> Iterator[Case]:
    """Every write that is marked wrong, and one drawn from each successful run.

    A write that the tool refused is no right one, although the run went on to succeed.
    """
    draw = random.Random(SEED)
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for run in map(json.loads, lines):
            messages, name = run["messages"], str(run["id"])
            writes = list(_writes(messages, run["tools"]))
            yield from (
                Case(name, w, "marked") for i, w in writes if i in (run["wrong_steps"] or ())
            )
            accepted = [w for i, w in writes if not _is_refused(messages[i + 1 : i + 2])]
            if run["success"] and accepted:
                yield Case(name, draw.choice(accepted), None)


def _is_refused(results: list[dict[str, Any]]) -> bool:
    return any(str(result["content"]).startswith("Error") for result in results)


def _planted(checkout: Path) -> Iterator[Case]:
    """One write from each of some STATE-Bench runs. Every other one gets a mistake."""
    sys.path.append(str(checkout))
    draw = random.Random(SEED)
    for domain in _DOMAINS:
        tools = importlib.import_module(f"state_bench.domains.{domain}.tools").TOOL_SCHEMAS
        files = sorted((checkout / "datasets/train_task_trajectories" / domain).glob("*.json"))
        draw.shuffle(files)
        count = 0
        for file in files:
            messages = list(_unfolded(json.loads(file.read_text("utf-8"))["conversation"]))
            writes = [w for _, w in _writes(messages, tools) if not _is_a_preview(w)]
            if not writes or count == _RUNS_PER_DOMAIN:
                continue
            case = Case(file.stem, draw.choice(writes), None)
            if chosen := _with_a_mistake(case, draw) if count % 2 else case:
                count += 1
                yield chosen


def _is_a_preview(write: Write) -> bool:
    return json.loads(write.call.arguments).get("confirm") is False


def _unfolded(conversation: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """STATE-Bench folds a turn's calls and results into the reply that ended it."""
    for turn, message in enumerate(conversation):
        for number, call in enumerate(message.get("tool_calls") or ()):
            call_id = f"call_{turn}_{number}"
            function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
            yield {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}
            yield {"role": "tool", "tool_call_id": call_id, "content": json.dumps(call["result"])}
        yield {"role": message["role"], "content": message["content"]}


def _with_a_mistake(case: Case, draw: random.Random) -> Case | None:
    call = case.write.call
    arguments = json.loads(call.arguments)
    changes: dict[str, list[dict[str, Any]]] = {}
    for kind, name, value in _changes(case.write, arguments):
        changes.setdefault(kind, []).append({name: value})
    if not changes:
        return None
    kind = draw.choice(sorted(changes))
    wrong = replace(call, arguments=json.dumps(arguments | draw.choice(changes[kind])))
    write = replace(case.write, reply=replace(case.write.reply, tool_calls=(wrong,)))
    return Case(case.run, write, kind, call.arguments)


def _changes(write: Write, arguments: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    text = " ".join(message.content for message in write.step.messages)
    seen = sorted(set(_IDENTIFIER.findall(text)))
    for name, value in arguments.items():
        if type(value) is int and value > 0:
            yield "wrong number", name, value + max(value // 10, 1)
        elif isinstance(value, str) and _IDENTIFIER.fullmatch(value):
            if (invented := f"{value[:-1]}{'8' if value[-1] == '7' else '7'}") not in text:
                yield "invented id", name, invented
            for other in seen:
                if other != value and other[:2] == value[:2]:
                    yield "another record's id", name, other
