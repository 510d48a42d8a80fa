"""Tool definitions and `tool_choice`, in OpenAI's, Anthropic's, Gemini's and Bedrock's formats."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from runnerup.formats.fields import get, items
from runnerup.selection import NO_TOOL, Tool

_SCHEMA_KEYS = ("parameters", "input_schema", "parameters_json_schema", "parametersJsonSchema")


class Offer(NamedTuple):
    tools: tuple[Tool, ...]
    complete: bool
    """False where built-in or deferred tools give the chat model options that we cannot rank."""


class Choice(Enum):
    FREE = auto()
    SOME_TOOL = auto()
    FIXED = auto()


def read_tools(definitions: object) -> Offer:
    found: list[Tool | None] = []
    for definition in items(definitions):
        if tool := _read_plain(definition):
            found.append(tool)
        else:
            found += _read_definition(definition)
    known = [tool for tool in found if tool is not None]
    return Offer(distinct(known), complete=len(known) == len(found))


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
    return Tool(name, description, schema if isinstance(schema, dict | Mapping) else {})


def read_tool_choice(choice: object) -> Choice:
    """How much of the choice the caller has already made."""
    if isinstance(choice, Mapping):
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
    mode = get(config, "mode")
    word = str(getattr(mode, "name", mode)).lower() if mode else "auto"
    return {"any": Choice.SOME_TOOL, "none": Choice.FIXED}.get(word, Choice.FREE)


def write_tool(tool: Tool) -> dict[str, Any]:
    """A tool in OpenAI's Chat Completions format."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}
