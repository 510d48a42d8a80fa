"""The tools in a request that the provider runs itself, before there is any reply to stop at."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from runnerup.formats.fields import get, items
from runnerup.runtime.adapter import Call

# How a tool's type, or else one of its keys, starts where the application runs it.
_RUN_BY_THE_APPLICATION = (
    *("function", "custom", "namespace", "toolSpec", "cachePoint", "cache_control"),
    *("bash", "text_editor", "computer", "memory", "local_shell", "apply_patch"),
)
_BESIDE_TOOLS = (
    *("mcp_servers", "web_search_options", "search_parameters", "data_sources"),
    *("native_tools", "builtin_tools"),
)
# The OpenAI Agents SDK's, whose WebSocket transport goes around the `openai` client.
_HOSTED_CLASSES = (
    *("WebSearchTool", "FileSearchTool", "HostedMCPTool"),
    *("CodeInterpreterTool", "ImageGenerationTool"),
)
_INNER = ("json_data", "extra_json", "extra_body", "toolConfig", "body")


def provider_tools(call: Call) -> list[str]:
    """Their kinds, in any argument of the call. A kind that is not known counts as one."""
    holders = [call.kwargs, *call.args, *call.kwargs.values()]
    holders += [inner for holder in holders for name in _INNER if (inner := get(holder, name))]
    kinds = set()
    for holder in holders:
        # An empty `web_search_options` turns the search on.
        kinds |= {name for name in _BESIDE_TOOLS if (given := get(holder, name)) or given == {}}
        kinds |= {kind for tool in items(get(holder, "tools")) for kind in _kinds_of(tool)}
    return sorted(kind for kind in kinds if not kind.startswith(_RUN_BY_THE_APPLICATION))


def _kinds_of(tool: object) -> Iterator[str]:
    if type(tool).__name__ in _HOSTED_CLASSES:
        yield type(tool).__name__
    elif isinstance(kind := get(tool, "type"), str):
        yield kind
    elif isinstance(tool, Mapping) and "name" not in tool:  # Gemini's and Bedrock's.
        yield from (key for key, value in tool.items() if value is not None)
