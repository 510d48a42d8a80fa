"""The spans of MLflow's own autologging, which hold the request and the response whole."""

from __future__ import annotations

from runnerup.records.traces.conventions import payloads
from runnerup.records.traces.conventions.calls import (
    ChatCall,
    Skip,
    chat_call,
    offer_of,
    whole_json,
)
from runnerup.records.traces.spans import Span, decoded


def read_call(span: Span) -> ChatCall | Skip | None:
    attributes = span.attributes
    if decoded(attributes.get("mlflow.spanType")) not in ("CHAT_MODEL", "LLM"):
        return None
    request = whole_json(attributes.get("mlflow.spanInputs"))
    if not isinstance(request, dict):
        request = {"messages": request}
    if isinstance(from_langchain := decoded(attributes.get("invocation_params")), dict):
        request = from_langchain | request
    return chat_call(
        payloads.read_conversation(request),
        offer_of(payloads.tools_in(request) or attributes.get("mlflow.chat.tools")),
        payloads.read_reply(attributes.get("mlflow.spanOutputs")),
        decoded(attributes.get("mlflow.llm.model")),
        request,
    )
