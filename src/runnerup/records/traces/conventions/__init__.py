"""The ways in which a span describes a chat call. Each module with a `read_call` reads one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from runnerup.formats.fields import get
from runnerup.records.traces.conventions import (
    adk,
    conversation,
    decisions,
    genai,
    genai_events,
    langfuse,
    langsmith,
    mlflow,
    openinference,
    openllmetry,
    pydantic_ai,
)
from runnerup.records.traces.conventions.calls import ChatCall, CutShort, Skip
from runnerup.records.traces.spans import MALFORMED, Span, decoded
from runnerup.telemetry import names

Convention = Callable[[Span], ChatCall | Skip | None]
"""Returns `None` for a span that is no chat call in its terms."""

# A backend adds its own convention to a span by translating, so the originals come first.
CONVENTIONS: tuple[Convention, ...] = (
    decisions.read_call,
    conversation.read_call,
    langsmith.read_call,
    genai.read_call,
    genai_events.read_call,
    openllmetry.read_call,
    openinference.read_call,
    adk.read_call,
    mlflow.read_call,
    langfuse.read_call,
)
_SESSIONS = (
    names.SESSION_ID,
    "gen_ai.conversation.id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
    "langfuse.observation.metadata.thread_id",
)
# A translation would hide these: it has no `tool_choice`, and passes a partial list on as whole.
_FINAL = (Skip.FIXED_CHOICE, Skip.ATTRIBUTES_DROPPED, Skip.HISTORY_MISSING)


def read_call(span: Span) -> ChatCall | Skip | None:
    """The call that a span records, the reason why it cannot be decided, or `None` if none.

    A call may have no tools yet: another span or the user may know them.
    """
    outcomes: dict[Skip | None, ChatCall | Skip | None] = {}
    for convention in CONVENTIONS:
        found = _read(convention, span)
        if isinstance(found, ChatCall):
            if found.step.tools or found.earlier:
                return found
            outcomes.setdefault(Skip.NO_TOOLS, found)
        elif found in _FINAL:
            return found
        else:
            outcomes.setdefault(found, found)
    return next((outcomes[reason] for reason in Skip if reason in outcomes), None)


def _read(convention: Convention, span: Span) -> ChatCall | Skip | None:
    try:
        found = convention(span)
        if not isinstance(found, ChatCall):
            return found
        # A failed stream leaves half a reply. A failed decision says nothing about the call.
        if span.failed and not found.earlier:
            found = replace(found, reply=None)
        return pydantic_ai.without_output_tools(found, span)
    except CutShort:
        return Skip.VALUE_CUT
    except MALFORMED:
        return Skip.MALFORMED


def session_of(span: Span) -> str:
    session = get(span.attributes, *_SESSIONS)
    if session is None and "mlflow.spanType" in span.attributes:
        session = get(decoded(span.attributes.get(names.METADATA)), "thread_id")
    return str(session or "")
