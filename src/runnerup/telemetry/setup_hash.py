"""`tool_selection.setup`. Logs store it, so how it is computed must not change."""

from __future__ import annotations

import json

from runnerup.formats.fields import to_json
from runnerup.selection import Tool
from runnerup.support.hashing import short_hash

_MAX_REMEMBERED = 256
_remembered: dict[tuple[str, ...], tuple[object, str]] = {}


def setup_hash(model_identity: str, tools: tuple[Tool, ...]) -> str:
    # Comparing with a copy is far quicker than encoding, and still sees a schema edited in place.
    setup = [model_identity, [[tool.name, tool.description, tool.parameters] for tool in tools]]
    key = (model_identity, *(tool.name for tool in tools))
    known = _remembered.get(key)
    if known is None or known[0] != setup:
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        copy = json.loads(to_json(setup))
        known = _remembered[key] = (copy, short_hash(json.dumps(copy, sort_keys=True)))
    return known[1]
