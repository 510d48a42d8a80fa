"""The labelled cases: a folder of public sets, and the everyday agents beside this file."""

import argparse
import gzip
import json
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

from runnerup.formats.messages import read_messages
from runnerup.formats.tools import read_tools
from runnerup.selection import NO_TOOL, Message, Step, Tool, ToolCall

DERIVED_FROM = {"when2call": "bfcl", "bfcl_multi_turn": "bfcl"}


class Case(NamedTuple):
    step: Step
    expected: str | None
    source: str
    group: str
    id: str

    @property
    def family(self) -> str:
        """Sources of one family share tools or messages, so they are held out together."""
        return DERIVED_FROM.get(self.source, self.source.partition("_")[0])


def parse_options(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder of *.jsonl.gz cases")
    parser.add_argument("--cache", type=Path, help="keep the embeddings in this .npz file")
    return parser.parse_args()


def read_cases(folder: Path) -> list[Case]:
    paths = sorted(folder.glob("*.jsonl.gz"))
    if not paths:
        raise SystemExit(f"{folder} holds no *.jsonl.gz file of cases")
    return [case for path in paths for case in _read_file(path)] + list(_everyday())


def _read_file(path: Path):
    with gzip.open(path) as lines:
        for row in map(json.loads, lines):
            step = Step(read_messages(row["messages"]), read_tools(row["tools"]).tools)
            yield Case(step, row["expected"], path.name.split(".")[0], row["group"], row["id"])


def _everyday():
    agents = tomllib.loads(Path(__file__).with_name("everyday.toml").read_text())
    for name, agent in agents.items():
        tools = tuple(_tool(*entry) for entry in agent["tools"].items())
        for number, (messages, expected) in enumerate(_steps(agent)):
            yield Case(Step(messages, tools), expected, "everyday", name, f"{name}:{number}")


def _tool(signature: str, description: str) -> Tool:
    name, _, rest = signature.partition("(")
    arguments = re.findall(r"(\w+)(?:: (\w+))?", rest)
    properties = {argument: {"type": kind or "string"} for argument, kind in arguments}
    return Tool(name, description, {"properties": properties, "required": list(properties)})


def _steps(agent: dict):
    for option, texts in agent["openings"].items():
        for text in texts:
            yield (Message("user", text),), None if option == NO_TOOL else option
    for talk in agent["talks"]:
        messages = ()
        for speaker, _, text in (line.partition(" ") for line in talk["lines"]):
            if speaker == "U":
                messages += (Message("user", text),)
            elif speaker == "A":
                yield messages, None
                messages += (Message("assistant", text),)
            else:
                tool, _, result = text.partition(" ")
                yield messages, tool
                messages += (Message("assistant", "", (ToolCall(tool),)), Message("tool", result))
