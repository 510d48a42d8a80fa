"""What the teacher is told of an agent: its instructions and its tools."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from runnerup.formats.fields import clip_middle, get, items, to_json
from runnerup.formats.messages import read_messages, read_text
from runnerup.formats.tools import read_tools
from runnerup.records.files.compressed import start_of
from runnerup.records.files.text import Decoder
from runnerup.records.labels.reading import EXPECTED
from runnerup.selection import Message, Step, Tool, UsageError

_START_BYTES = 4096
_DESCRIPTION_CHARACTERS = 1000
_SCHEMA_CHARACTERS = 2000


@dataclass(frozen=True, slots=True)
class Agent:
    instructions: str
    tools: tuple[Tool, ...]

    def step(self, *messages: Message) -> Step:
        system = (Message("system", self.instructions),) if self.instructions else ()
        return Step((*system, *messages), self.tools)


def agents_in(steps: Iterable[Step]) -> list[Agent]:
    """One for each set of tools, the commonest first, with its latest definitions."""
    counts: Counter[frozenset[str]] = Counter()
    latest: dict[frozenset[str], Step] = {}
    for step in steps:
        names = frozenset(tool.name for tool in step.tools)
        counts[names] += 1
        # Instructions may hold a clock, and a growing log must not change what was asked.
        if names not in latest or latest[names].tools != step.tools:
            latest[names] = step
    return [
        Agent(_instructions_in(latest[names].messages), latest[names].tools)
        for names, _ in counts.most_common()
    ]


def _instructions_in(messages: Iterable[Message]) -> str:
    return next((message.content for message in messages if message.role == "system"), "")


def read_tool_file(source: str, decoder: Decoder) -> Agent | None:
    """`None` for any other kind of SOURCE.

    It is a list of tools, or holds one under `tools`, as a chat request and MCP's `tools/list` do.
    """
    start = start_of(source, _START_BYTES).lstrip("\ufeff \t\r\n")
    describes = '"description"' in start
    if '"resourceSpans"' in start or not (describes or start.startswith(("[", "{"))):
        return None
    text = decoder.read(source)
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        # The readers of cases and logs have better words for a mistake in those.
        if not describes or f'"{EXPECTED}"' in text.casefold() or '"resourceSpans"' in text:
            return None
        raise UsageError(f"{source} is not valid JSON: {error}") from None
    holder = get(stored, "result") or stored
    listed = items(holder) or items(get(holder, "tools"))
    keys = {key.casefold() for each in (holder, *listed) if isinstance(each, dict) for key in each}
    tools = () if EXPECTED in keys else read_tools(listed).tools
    if not tools:
        return None
    instructions = read_text(get(holder, "instructions", "system"))
    messages = read_messages(items(get(holder, "messages")))
    return Agent(instructions or _instructions_in(messages), tools)


def describe(tool: Tool, name: str) -> dict[str, Any]:
    """A tool as the teacher sees it. Of a long schema, only the arguments' names are shown."""
    schema: Any = tool.parameters
    if len(to_json(schema)) > _SCHEMA_CHARACTERS:
        schema = {"names": list(schema.get("properties") or ()), "required": schema.get("required")}
    description = clip_middle(tool.description, _DESCRIPTION_CHARACTERS)
    return {"name": name, "does": description, **({"arguments": schema} if schema else {})}
