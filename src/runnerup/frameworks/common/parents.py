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
    kind = get(attributes, names.SPAN_KIND, "gen_ai.operation.name")
    # OpenInference may hold the kind back until the span ends.
    is_llm = kind in ("LLM", "chat") if kind else get(attributes, "llm.model_name")
    if is_llm and isinstance(parent, trace.SpanContext):
        return trace.NonRecordingSpan(parent)
    return None
