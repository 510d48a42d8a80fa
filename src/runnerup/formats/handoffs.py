"""Handoffs between agents, read from a step alone, so that live calls and traces agree.

A tool that leads to several agents becomes one option for each, spelled `handoff:NAME`.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Container, Mapping
from dataclasses import replace
from functools import lru_cache

from runnerup.formats.fields import get, items, parsed
from runnerup.formats.mentions import said_of
from runnerup.formats.reply import renamed
from runnerup.selection import Message, Step, Tool, ToolCall

HANDOFF = "handoff"
TARGET_ARGUMENTS = {HANDOFF: "to_agent", "transfer_to_agent": "agent_name"}
"""LlamaIndex's tool and ADK's, each with the argument that names the agent."""

_PREFIX = f"{HANDOFF}:"
_BEFORE_A_NAME = (_PREFIX, "transfer_to_")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_LLAMA_INDEX_AGENTS = re.compile(rf"\{{{_QUOTED}: {_QUOTED}(?:, {_QUOTED}: {_QUOTED})*\}}")
_ADK_TOOL = re.compile(r"Transfer the (question|query) to another agent")
_ADK_AGENT = re.compile(
    r"^Agent name: (\w+)\nAgent description: (.*?)\n+(?=Agent name: |If you are the best)",
    re.MULTILINE | re.DOTALL,
)
_ADK_NAME = re.compile(r'You are an agent\. Your internal name is "(\w{1,128})"\.')
_LANGGRAPH_TOOL = re.compile(r"Ask agent '(.+)' for help")
_LANGGRAPH_RESULT = "Successfully transferred to "


def is_target(option: str) -> bool:
    return option.startswith(_PREFIX)


def tool_of(option: str) -> str:
    """One name for a handoff tool and all of its targets. Any other name is kept."""
    return HANDOFF if is_target(option) or option in TARGET_ARGUMENTS else option


def is_one_of_several_targets(option: str, offered: Collection[str]) -> bool:
    """Forcing the tool would then leave the chat model to choose the agent."""
    return is_target(option) and sum(map(is_target, offered)) > 1


def with_handoffs_spelled_out(step: Step, abilities: Mapping[str, str] | None = None) -> Step:
    """The very same step if it has none. `abilities` has, by agent, what its tools do."""
    if not any(t.name in TARGET_ARGUMENTS or _agent_behind(t) for t in step.tools):
        return step
    instructions = "\n".join(m.content for m in step.messages if m.role == "system")
    said = said_of(filter(None, map(_agent_behind, step.tools)), [instructions])
    tools: list[Tool] = []
    for tool in step.tools:
        if agent := _agent_behind(tool):
            about = get(abilities, agent) or said[agent]
            tools.append(replace(tool, description=about, read_only=True) if about else tool)
        elif targets := _targets_of(tool, instructions):
            tools += (Tool(_PREFIX + name, text, read_only=True) for name, text in targets.items())
        else:
            tools.append(tool)
    if tuple(tools) == step.tools:
        return step
    options = {tool.name for tool in tools}
    messages = tuple(with_targets_named(message, options) for message in step.messages)
    return Step(messages, tuple(tools), step.tool_required)


def with_targets_named(message: Message, options: Container[str | None]) -> Message:
    """An agent that is not on offer stays unnamed: the chat model may have written anything."""

    def named(call: ToolCall) -> ToolCall:
        option = f"{_PREFIX}{get(parsed(call.arguments), TARGET_ARGUMENTS[call.name])}"
        return replace(call, name=option) if option in options else call

    calls = (named(c) if c.name in TARGET_ARGUMENTS else c for c in message.tool_calls)
    return replace(message, tool_calls=tuple(calls)) if message.tool_calls else message


def _agent_behind(tool: Tool) -> str | None:
    """For a LangGraph handoff whose description says nothing but the agent's name."""
    found = _LANGGRAPH_TOOL.fullmatch(tool.description)
    return found[1] if found else None


def _targets_of(tool: Tool, instructions: str) -> Mapping[str, str]:
    """Each agent's description. Empty for an application's own tool of such a name."""
    argument = get(get(tool.parameters, "properties"), TARGET_ARGUMENTS.get(tool.name, ""))
    if argument is None:
        return {}
    if tool.name == HANDOFF:
        return _listed_agents(tool.description)
    if not _ADK_TOOL.match(tool.description.lstrip()):
        return {}
    described = dict(_ADK_AGENT.findall(instructions))
    return {
        str(name): described.get(name, "") for name in items(get(argument, "enum")) or described
    }


@lru_cache(maxsize=256)
def _listed_agents(description: str) -> Mapping[str, str]:
    """Whatever its handoff prompt, LlamaIndex fills in a dict of names and descriptions."""
    found = _LLAMA_INDEX_AGENTS.findall(description)
    try:
        return dict(ast.literal_eval(found[-1])) if found else {}
    except (SyntaxError, ValueError):
        return {}


def with_agents_as_tools(step: Step) -> Step:
    """Each handoff under its agent's bare name, for a model that reads names as words."""
    handoffs = (t.name for t in step.tools if t.read_only and t.name.startswith(_BEFORE_A_NAME))
    bare = {name: name.removeprefix(_PREFIX).removeprefix("transfer_to_") for name in handoffs}
    if not bare or not set(bare.values()).isdisjoint(step.options):
        return step
    tools = tuple(replace(tool, name=bare.get(tool.name, tool.name)) for tool in step.tools)
    return Step(tuple(renamed(m, bare) for m in step.messages), tools, step.tool_required)


def agent_named_in(step: Step) -> str:
    """ADK tells each agent its name, in the instructions."""
    first = step.messages[0] if step.messages else None
    found = _ADK_NAME.search(first.content) if first and first.role == "system" else None
    return found[1] if found else ""


def was_just_handed_over(step: Step) -> bool:
    """Whether a LangGraph agent has just been given the request, for the first time this turn."""
    turn = [message for message in step.turn if message.role != "system"]
    if not (turn and turn[-1].role == "tool" and turn[-1].content.startswith(_LANGGRAPH_RESULT)):
        return False
    called = {call.name for message in turn for call in message.tool_calls}
    has_had_it = any(message.content == turn[-1].content for message in turn[:-1])
    return not has_had_it and called.isdisjoint(step.options)


def without_opening_handoff(step: Step) -> Step:
    """As if the user had spoken to this agent, where a bare handoff is all that came between."""
    turn = step.turn
    is_bare = len(turn) == 2 and not any(parsed(call.arguments) for call in turn[0].tool_calls)
    if is_bare and was_just_handed_over(step):
        return replace(step, messages=step.messages[:-2])
    return step
