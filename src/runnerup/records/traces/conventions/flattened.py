"""Lists that a convention spreads over one attribute per field, such as `llm.tools.0.name`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from runnerup.records.traces.spans import Span

_SDK_LIMIT = 128
_ADDED_BY_BACKENDS = (
    *("metadata.", "mlflow.", "langfuse.", "gen_ai.usage.", "llm.token_count."),
    *("otel.", "span.kind", "internal.span.", "error"),
)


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


def may_be_partial(span: Span, tools: str, count: int, *, is_whole: bool) -> bool:
    """Whether the span's lists may have lost items to the SDK's limit on attributes.

    The SDK drops what was set last, or in older versions what was set first. `is_whole` says that
    the span has both.
    """
    if span.dropped is not None:
        return span.dropped > 0
    if count and any(key.startswith(f"{tools}.{count}.") for key in span.attributes):
        return True  # There is a gap in the numbers.
    own = sum(not key.startswith(_ADDED_BY_BACKENDS) for key in span.attributes)
    return not is_whole and own <= _SDK_LIMIT <= len(span.attributes)
