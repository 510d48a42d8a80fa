"""Our own decision spans, so that another decision model can be put to the same calls."""

from __future__ import annotations

from dataclasses import replace

from runnerup.formats.fields import get, items
from runnerup.records.traces.conventions.calls import ChatCall, EarlierDecision
from runnerup.records.traces.reviews import read_row
from runnerup.records.traces.rows import Row
from runnerup.records.traces.spans import Span, decoded
from runnerup.selection import NO_TOOL, Blocker, Message, Place, Step, Tool, ToolCall
from runnerup.telemetry import names


def read_call(span: Span) -> ChatCall | None:
    """With no text, the step has no messages. The span can still lend its id to an LLM span."""
    if span.name != names.SPAN or not isinstance(row := read_row(span, content=True), Row):
        return None
    own_pick = _names_only(row.first_called) if row.first_called else None
    place = Place(row.point, row.agent, row.picks_several)
    earlier = EarlierDecision(row.conversation, row.step, own_pick, place)
    forcible = row.blocked_by != Blocker.UNSUPPORTED
    has_whole_tools = "tools" not in items(decoded(span.attributes.get(names.CONTENT_CUT)))
    if row.content and row.content.step.tools and has_whole_tools:
        return ChatCall(
            _with_hints(row.content.step, span),
            row.content.reply,
            row.chat_model,
            forcible,
            earlier,
        )
    options = items(get(decoded(span.attributes.get(names.INPUT_VALUE)), "options")) or row.offered
    tools = tuple(Tool(str(option)) for option in options if option != NO_TOOL)
    step = Step((), tools, tool_required=NO_TOOL not in options)
    return ChatCall(step, None, row.chat_model, forcible, earlier)


def _with_hints(step: Step, span: Span) -> Step:
    """A log does not keep what the framework said of each tool, but it keeps the conclusion."""
    is_cut = "writes" in items(decoded(span.attributes.get(names.CONTENT_CUT)))
    if is_cut or names.POINT not in span.attributes:
        return step
    writes = items(decoded(span.attributes.get(names.WRITES)))
    tools = (replace(tool, read_only=tool.name not in writes) for tool in step.tools)
    return replace(step, tools=tuple(tools))


def _names_only(called: tuple[str, ...]) -> Message:
    return Message("assistant", tool_calls=tuple(ToolCall(n) for n in called if n != NO_TOOL))
