"""What Pydantic AI adds to its spans, in whichever convention they end up."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.reply import with_answers_as_text
from runnerup.records.traces.conventions.calls import ChatCall, Skip
from runnerup.records.traces.spans import Span, decoded
from runnerup.runtime.reply_tools import without_reply_tools

_PARAMETERS = "model_request_parameters"


def definitions(span: Span) -> list[Any]:
    """Its older versions record the tools nowhere else."""
    parameters = decoded(span.attributes.get(_PARAMETERS))
    return [*items(get(parameters, "function_tools")), *items(get(parameters, "output_tools"))]


def without_output_tools(call: ChatCall, span: Span) -> ChatCall | Skip:
    """Calling one is how an agent gives a typed answer, so it is "no tool", as it is live."""
    output_tools = items(get(decoded(span.attributes.get(_PARAMETERS)), "output_tools"))
    if not (names := {get(tool, "name") for tool in output_tools}):
        return call
    step = without_reply_tools(call.step, names)
    reply = call.reply and with_answers_as_text(call.reply, names)
    return replace(call, step=step, reply=reply) if step.tools else Skip.FIXED_CHOICE
