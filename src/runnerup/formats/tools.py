"""Tool definitions and `tool_choice`, in OpenAI's, Anthropic's, Gemini's and Bedrock's formats."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

from runnerup.formats.fields import get, items
from runnerup.formats.messages import qualified
from runnerup.selection import NO_TOOL, Tool

_SCHEMA_KEYS = ("parameters", "input_schema", "parameters_json_schema", "parametersJsonSchema")
_MAX_REMEMBERED = 16


class Offer(NamedTuple):
    tools: tuple[Tool, ...]
    complete: bool
    """False where forcing is unsafe: some tools are built in, deferred, namespaced or ruled out."""


class Choice(Enum):
    FREE = auto()
    SOME_TOOL = auto()
    FIXED = auto()


_last_read: dict[int, tuple[list[Any], Offer]] = {}
"""By their number, the latest plain definitions, copied so that an edit in place is noticed."""


def read_tools(definitions: object) -> Offer:
    """An agent offers the same tools at every call, and comparing is far quicker than reading."""
    listed = items(definitions)
    if (last := _last_read.get(len(listed))) and last[0] == listed:
        return last[1]
    found: list[Tool | None] = []
    copies = []
    for definition in listed:
        if tool := _read_plain(definition):
            found.append(tool)
            copies.append(definition | {"function": definition["function"].copy()})
        else:
            found += _read_definition(definition)
    known = [tool for tool in found if tool is not None]
    offer = Offer(distinct(known), complete=len(known) == len(found))
    if len(copies) == len(listed):
        if len(_last_read) >= _MAX_REMEMBERED:
            _last_read.clear()
        _last_read[len(listed)] = copies, offer
    return offer


def _read_plain(definition: Any) -> Tool | None:
    """A quick way through the commonest form, since this runs for every tool on every call."""
    if type(definition) is dict and len(definition) == 2:
        function = definition.get("function")
        if type(function) is dict and "type" in definition:
            name, description = function.get("name"), function.get("description")
            schema = function.get("parameters")
            if name and type(name) is type(description) is str and type(schema) is dict:
                return Tool(name, description, schema)
    return None


def distinct(tools: Iterable[Tool]) -> tuple[Tool, ...]:
    """The first tool of each name."""
    by_name: dict[str, Tool] = {}
    for tool in tools:
        if tool.name != NO_TOOL:
            by_name.setdefault(tool.name, tool)
    return tuple(by_name.values())


def _read_definition(definition: object) -> Iterator[Tool | None]:
    if nested := get(definition, "function", "toolSpec"):
        yield _read_function(nested)
    elif bundle := get(definition, "function_declarations", "functionDeclarations"):
        yield from map(_read_function, bundle)
    elif get(definition, "type") == "namespace":
        for member in read_tools(get(definition, "tools")).tools:
            name = qualified(member.name, get(definition, "name"))
            about = member.description or get(definition, "description") or ""
            yield replace(member, name=name, description=about)
        yield None  # `tool_choice` has no way to name a namespace.
    elif get(definition, "cachePoint") is not None:
        return
    elif get(definition, "type") in (None, "function", "custom") and not get(definition, "format"):
        yield _read_function(definition)
    else:
        yield None
    if get(definition, "defer_loading"):
        yield None


def _read_function(function: object) -> Tool | None:
    name = get(function, "name")
    if not name or not isinstance(name, str):
        return None
    schema = get(function, *_SCHEMA_KEYS) or get(function, "inputSchema")
    if isinstance(schema, dict) and len(schema) == 1:  # Bedrock wraps what MCP does not.
        schema = schema.get("json", schema)
    description = str(get(function, "description") or "")
    schema = schema if isinstance(schema, dict | Mapping) else {}
    return Tool(name, description, schema, read_only_by(get(function, "annotations")))


def read_only_by(hints: object) -> bool | None:
    """What an MCP server's annotations say of a tool, if anything."""
    read_only = get(hints, "readOnlyHint", "read_only_hint", "read_only")
    if isinstance(read_only, bool):
        return read_only
    is_destructive = get(hints, "destructiveHint", "destructive_hint", "destructive")
    return False if is_destructive is True else None


def read_choice_among(offer: Offer, choice: object) -> tuple[Offer, Choice]:
    """What is left to choose from, where the caller's choice may list the tools that it allows."""
    allowed = _read_allowed(choice) if choice and not isinstance(choice, str) else None
    if allowed is None:
        return offer, read_tool_choice(choice)
    names, is_required = allowed
    prefixes = tuple(name for name in names if name.endswith("."))
    tools = tuple(t for t in offer.tools if t.name in names or t.name.startswith(prefixes))
    if len(tools) < (2 if is_required else 1):
        return offer, Choice.FIXED
    return Offer(tools, complete=False), Choice.SOME_TOOL if is_required else Choice.FREE


def _read_allowed(choice: object) -> tuple[list[str], bool] | None:
    """The names, and whether one of them must be called. A whole namespace ends in a dot."""
    if isinstance(choice, list | tuple):
        return list(map(str, choice)), True
    config = get(choice, "function_calling_config", "functionCallingConfig")
    if listed := get(config, "allowed_function_names", "allowedFunctionNames"):
        mode = _mode_of(config)
        return [] if mode == "none" else list(listed), mode == "any"
    if get(choice, "type") != "allowed_tools":
        return None
    config = get(choice, "allowed_tools") or choice
    return list(map(_allowed_name, items(get(config, "tools")))), _mode_of(config) == "required"


def _allowed_name(entry: object) -> str:
    name = str(get(get(entry, "function") or entry, "name") or "")
    is_namespace = get(entry, "type") == "namespace"
    return f"{name}." if is_namespace else qualified(name, get(entry, "namespace"))


def _mode_of(config: object) -> str:
    mode = get(config, "mode")
    return str(getattr(mode, "name", mode)).lower() if mode else "auto"


def read_tool_choice(choice: object) -> Choice:
    """How much of the choice the caller has already made."""
    if choice and isinstance(choice, Mapping):
        if config := get(choice, "function_calling_config", "functionCallingConfig"):
            return read_gemini_choice(config)
        # Bedrock has no type: its one key is the kind.
        choice = choice.get("type") or next(iter(choice), None)
    if not choice or choice == "auto":
        return Choice.FREE
    return Choice.SOME_TOOL if choice in (True, "any", "required") else Choice.FIXED


def read_gemini_choice(config: object) -> Choice:
    """The same for Gemini's `function_calling_config`."""
    if get(config, "allowed_function_names", "allowedFunctionNames"):
        return Choice.FIXED
    return {"any": Choice.SOME_TOOL, "none": Choice.FIXED}.get(_mode_of(config), Choice.FREE)


def write_tool(tool: Tool) -> dict[str, Any]:
    """A tool in OpenAI's Chat Completions format."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}
