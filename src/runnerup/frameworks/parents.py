"""Finding a decision span's parent when the chat call's own span has already been started."""

from __future__ import annotations

from opentelemetry import trace

from runnerup.formats.fields import get
from runnerup.telemetry import names


def llm_spans_parent() -> trace.Span | None:
    """The current span's parent if that span is an LLM span, so that ours goes beside it.

    Under an LLM span with no parent, ours stays a child: a sibling would start another trace.
    """
    current = trace.get_current_span()
    attributes, parent = get(current, "attributes"), get(current, "parent")
    is_llm = get(attributes, names.SPAN_KIND) == "LLM" or (
        get(attributes, "gen_ai.operation.name") == "chat"
    )
    if is_llm and isinstance(parent, trace.SpanContext):
        return trace.NonRecordingSpan(parent)
    return None
