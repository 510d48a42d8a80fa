"""A model's run in LangSmith, traced through LangChain or through a wrapped provider's client."""

from __future__ import annotations

from runnerup.formats.fields import items
from runnerup.records.traces.conventions import payloads
from runnerup.records.traces.conventions.calls import ChatCall, Skip, chat_call, offer_of
from runnerup.records.traces.spans import Span

INPUTS, OUTPUTS = "langsmith.run.inputs", "langsmith.run.outputs"
PARAMETERS, MODEL = "langsmith.run.invocation_params", "langsmith.run.model"


def read_call(span: Span) -> ChatCall | Skip | None:
    attributes = span.attributes
    if INPUTS not in attributes:
        return None
    given = {key: value for key, value in attributes[INPUTS].items() if value is not None}
    request, outputs = attributes[PARAMETERS] | given, attributes[OUTPUTS]
    if isinstance(wrapped := outputs.get("output"), dict):
        outputs = wrapped
    return chat_call(
        payloads.read_conversation(request),
        offer_of(payloads.tools_in(request)),
        payloads.read_reply(items(outputs.get("messages"))[-1:] or outputs),
        attributes[MODEL] or request.get("model_name"),
        request,
    )
