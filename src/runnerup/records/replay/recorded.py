"""A chat call together with its place in a trace, and how two records of one call become one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from opentelemetry.trace import SpanContext

from runnerup.records.traces.conventions import session_of
from runnerup.records.traces.conventions.calls import ChatCall
from runnerup.records.traces.spans import Span
from runnerup.rules.plan import conversation_of
from runnerup.selection import Tool
from runnerup.support.hashing import short_hash
from runnerup.telemetry import names

_HEXADECIMAL = re.compile(r"[0-9a-f]+")
_TRACE_ID_BYTES, _SPAN_ID_BYTES = 16, 8


@dataclass(frozen=True, slots=True)
class Recorded:
    call: ChatCall
    trace_id: str
    decision_id: str
    """The span id of its decision. It is the same for every model, so that labels carry over."""
    parent_id: str
    start_ns: int
    context: Mapping[str, Any]
    """The session, the user and the tags."""
    resource: Mapping[str, Any]

    @classmethod
    def of(cls, span: Span, call: ChatCall) -> Recorded:
        if call.earlier:
            decision_id, parent_id = _valid_id(span.span_id), span.parent_id
        else:
            decision_id = short_hash(f"decision on {span.trace_id} {span.span_id}")
            # Beside the LLM span, as a live decision is, unless that would make a second root.
            parent_id = span.parent_id or span.span_id
        context = {name: span.attributes.get(name) for name in (names.USER_ID, names.TAGS)}
        context[names.SESSION_ID] = session_of(span)
        return cls(
            call,
            trace_id_of(span),
            decision_id,
            parent_id and _valid_id(parent_id),
            span.start_ns,
            {name: value for name, value in context.items() if value},
            span.resource,
        )

    @property
    def conversation(self) -> str:
        if self.call.earlier:
            return self.call.earlier.conversation
        return conversation_of(self.call.step, self.context.get(names.SESSION_ID))

    def span_and_parent(self, span_id: str) -> tuple[SpanContext, SpanContext]:
        """For a span of ours about this call, such as its decision or a review."""
        trace_id = int(self.trace_id, 16)
        return (
            SpanContext(trace_id, int(span_id, 16), is_remote=False),
            SpanContext(trace_id, int(self.parent_id or "0", 16), is_remote=False),
        )

    def with_tools(self, tools: tuple[Tool, ...]) -> Recorded:
        return replace(self, call=replace(self.call, step=replace(self.call.step, tools=tools)))


def trace_id_of(span: Span) -> str:
    return _valid_id(span.trace_id or span.span_id, _TRACE_ID_BYTES)


def _valid_id(identifier: str, size: int = _SPAN_ID_BYTES) -> str:
    """As OpenTelemetry needs it. Langfuse also takes UUIDs, and any other text, for ids."""
    digits = identifier.replace("-", "")
    if len(digits) == 2 * size and _HEXADECIMAL.fullmatch(digits) and int(digits, 16):
        return digits
    return short_hash(identifier, size)


def merged(one: Recorded, other: Recorded) -> Recorded:
    """The place of the one that labels may name, and the content of the one that knows more."""
    # Else the outer span: it is the one in the agent's trace, where the inner may have its own.
    placed = min(one, other, key=lambda r: (not r.call.earlier, r.start_ns, r.decision_id))
    call = max((placed.call, one.call, other.call), key=_knowledge)
    return replace(
        placed,
        call=replace(
            call, earlier=placed.call.earlier, forcible=one.call.forcible and other.call.forcible
        ),
        context={**one.context, **other.context, **placed.context},
    )


def _knowledge(call: ChatCall) -> tuple[bool, ...]:
    return (bool(call.step.messages), call.reply is not None, call.step.tool_required)
