"""What a replay did, and for each span that it skipped, why and what would mend it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from runnerup.records.traces.conventions.calls import Skip
from runnerup.support.words import count_of

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
_CAUSES_AND_FIXES = {
    Skip.ATTRIBUTES_DROPPED: (
        "that may have lost tools or messages at the SDK's limit of 128 attributes",
        "Trace with OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000.",
    ),
    Skip.VALUE_CUT: (
        "whose tools or messages were cut short",
        "Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and "
        "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT.",
    ),
    Skip.HISTORY_MISSING: (
        "of the Responses API, whose earlier calls and results are not recorded",
        "Upgrade OpenLLMetry to 0.62 or later.",
    ),
    Skip.FIXED_CHOICE: ("where the caller left the chat model no choice", ""),
    Skip.NO_TOOLS: (
        "with no tools recorded",
        "Where a trace lacks the tools' definitions altogether, give them with --tools FILE.",
    ),
    Skip.NOTHING_SAID: ("with no message before the reply", ""),
    Skip.MALFORMED: ("with messages or tools in an unknown form", ""),
    Skip.CONTENT_HIDDEN: (
        "with the content hidden",
        f"Trace with {_CAPTURE}, TRACELOOP_TRACE_CONTENT=true, "
        "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true or no OPENINFERENCE_HIDE_* variable, as "
        "fits your instrumentor.",
    ),
    Skip.DECISION_WITHOUT_CONTENT: (
        "of runnerup's own, with no content",
        "Record with RUNNERUP_CAPTURE_CONTENT=log.",
    ),
    Skip.SAMPLED_OUT: ("outside the sample", "Raise RUNNERUP_SAMPLE_RATE."),
}


@dataclass(slots=True)
class Found:
    """What the sources held."""

    spans: int = 0
    """Of every kind, within the time range."""
    calls: int = 0
    """Those that can be decided, each counted once."""
    duplicates: int = 0
    skipped: Counter[Skip] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    @property
    def explanations(self) -> list[str]:
        return [
            f"Skipped {count_of(count, 'span')} {'. '.join(_CAUSES_AND_FIXES[reason])}".rstrip()
            for reason, count in (+self.skipped).most_common()
        ]

    def as_json(self) -> dict[str, Any]:
        skipped = {
            reason.value: {"spans": count, "fix": _CAUSES_AND_FIXES[reason][1] or None}
            for reason, count in (+self.skipped).most_common()
        }
        return {name: getattr(self, name) for name in self.__slots__} | {"skipped": skipped}


@dataclass(slots=True)
class Summary:
    found: Found
    output: str
    in_shard: int
    decided: int = 0
    already_decided: int = 0
    failed: int = 0
    without_reply: int = 0
    written_back: int = 0

    def as_json(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in self.__slots__ if name != "found"}
        return own | self.found.as_json()
