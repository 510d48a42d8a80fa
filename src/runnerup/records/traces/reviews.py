"""One review of a write, as read back from its span."""

from __future__ import annotations

from dataclasses import dataclass

from runnerup.records.traces.rows import Content, Row
from runnerup.records.traces.spans import Span
from runnerup.telemetry import names


@dataclass(slots=True, eq=False, kw_only=True)
class ReviewRow:
    span_id: str
    trace_id: str = ""
    parent_id: str = ""
    started: float = 0.0
    """Seconds since the epoch."""
    conversation: str = ""
    tool: str
    call_id: str = ""
    doubt: float | None = None
    """`None` where the reviewer failed or took too long."""
    reason: str = ""
    outcome: str
    message: str = ""
    """The start of the latest user message, if it was captured."""
    message_key: int | None = None
    content: Content | None = None


def read_row(span: Span, *, content: bool) -> Row | ReviewRow | None:
    """The decision or review that a span is. Another library's span may have the same name."""
    attributes = span.attributes
    is_decision = span.name == names.SPAN and (
        names.OUTCOME in attributes or names.CHOICE in attributes
    )
    if not (is_decision or (span.name == names.REVIEW_SPAN and names.REVIEW_OUTCOME in attributes)):
        return None
    # A review's span spells its content as a decision's does.
    row = Row.from_attributes(
        attributes,
        span_id=span.span_id,
        trace_id=span.trace_id,
        started=span.start_ns / 1e9,
        seconds=(span.end_ns - span.start_ns) / 1e9,
        content=content,
    )
    if is_decision:
        return row
    doubt = attributes.get(names.REVIEW_DOUBT)
    if doubt is not None and not 0 <= (doubt := float(doubt)) <= 1:
        raise ValueError("a doubt is not between 0 and 1")
    return ReviewRow(
        span_id=span.span_id,
        trace_id=span.trace_id,
        parent_id=span.parent_id,
        started=row.started,
        conversation=str(attributes.get(names.REVIEW_CONVERSATION) or row.conversation),
        tool=str(attributes.get(names.REVIEW_TOOL) or ""),
        call_id=str(attributes.get(names.REVIEW_CALL_ID) or ""),
        doubt=doubt,
        reason=str(attributes.get(names.REVIEW_REASON) or ""),
        outcome=str(attributes[names.REVIEW_OUTCOME]),
        message=row.message,
        message_key=row.message_key,
        content=row.content,
    )
