"""`--tools FILE`: the definitions that some traces leave out."""

from __future__ import annotations

from runnerup.formats.fields import get, items
from runnerup.formats.tools import read_tools
from runnerup.records.files.compressed import read_whole
from runnerup.records.traces.conventions.payloads import tools_in
from runnerup.records.traces.spans import parse_json
from runnerup.selection import Tool, UsageError


def read_tool_file(path: str) -> tuple[Tool, ...]:
    """A list of tools, or what holds one, as a chat request and MCP's `tools/list` do."""
    data = read_whole(path)
    try:
        stored = parse_json(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON in UTF-8: {error}") from None
    holder = get(stored, "result") or stored
    listed = tools_in(holder) if isinstance(holder, dict) else holder
    if not (tools := read_tools(items(listed)).tools):
        raise UsageError(
            f'{path} lists no tools; write [{{"name": "search", "description": "..."}}], or any '
            "provider's form of it"
        )
    return tools
