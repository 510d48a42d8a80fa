"""Lists that a convention spreads over one attribute per field, such as `llm.tools.0.name`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from runnerup.records.traces.spans import Span

# The SDK stops at 128. A backend then takes a few attributes out, and adds a few of its own.
_NEAR_THE_LIMIT = range(120, 137)
_ADDED_BY_BACKENDS = ("metadata.", "mlflow.", "langfuse.", "gen_ai.usage.", "llm.token_count.")


def listed(attributes: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    """Each item's fields, in the order of their numbers."""
    prefix = f"{name}."
    found: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, field = key[len(prefix) :].partition(".")
            if number.isdecimal():
                found[int(number)][field] = value
    return [found[number] for number in sorted(found)]


def may_be_partial(span: Span, tools: str, count: int) -> bool:
    """Whether the span's lists may have lost items to the SDK's limit on attributes."""
    if span.dropped is not None:
        return span.dropped > 0
    # Older SDKs drop the attributes that were set first, which leaves a gap in the numbers.
    if count and any(key.startswith(f"{tools}.{count}.") for key in span.attributes):
        return True
    own = sum(not key.startswith(_ADDED_BY_BACKENDS) for key in span.attributes)
    return own <= _NEAR_THE_LIMIT.stop and len(span.attributes) >= _NEAR_THE_LIMIT.start
