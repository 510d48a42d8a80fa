"""Langfuse's observations: one by one as its exports list them, or inside a downloaded trace.

Each becomes the span that Langfuse's SDK would have sent for it. The interface and the API write
field names in camel case, and exports to blob storage in snake case.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from runnerup.formats.fields import get
from runnerup.records.traces.spans import (
    Span,
    each_readable,
    is_error,
    object_in,
    read_id,
    read_times,
)
from runnerup.telemetry import names

_MODEL_FIELDS = ("model", "providedModelName", "provided_model_name")


def spans_in(value: dict[str, Any]) -> Iterable[Span | None] | None:
    if isinstance(listed := value.get("observations"), list):
        trace = value.get("trace") or value
        return each_readable(lambda observation: _span(observation, trace), listed)
    if "type" in value and "id" in value and get(value, "traceId", "trace_id"):
        return [_span(value, value)]
    return None


def _span(observation: dict[str, Any], trace: dict[str, Any]) -> Span:
    metadata = object_in(observation.get("metadata"))
    own = {
        "langfuse.observation.type": observation["type"].lower(),
        "langfuse.observation.input": observation.get("input"),
        "langfuse.observation.output": observation.get("output"),
        "langfuse.observation.model.name": next(
            filter(None, map(observation.get, _MODEL_FIELDS)), None
        ),
        "langfuse.observation.model.parameters": get(
            observation, "modelParameters", "model_parameters"
        ),
        "langfuse.observation.metadata.thread_id": metadata.get("thread_id"),
        "langfuse.observation.metadata.tools": metadata.get("tools"),
        names.SESSION_ID: get(trace, "sessionId", "session_id"),
        names.USER_ID: get(trace, "userId", "user_id"),
    }
    return Span(
        name=str(observation.get("name") or ""),
        trace_id=read_id(get(observation, "traceId", "trace_id")),
        span_id=read_id(observation["id"]),
        parent_id=read_id(get(observation, "parentObservationId", "parent_observation_id")),
        **read_times(
            get(observation, "startTime", "start_time"), get(observation, "endTime", "end_time")
        ),
        attributes=_part(metadata, "attributes") | {k: v for k, v in own.items() if v},
        failed=is_error(observation.get("level")),
        scope=str(_part(metadata, "scope").get("name") or ""),
        resource=_part(metadata, "resourceAttributes"),
    )


def _part(metadata: dict[str, Any], name: str) -> dict[str, Any]:
    """Nested, or flattened into dotted keys as the events export has it."""
    prefix = f"{name}."
    flat = {k.removeprefix(prefix): v for k, v in metadata.items() if k.startswith(prefix)}
    return object_in(metadata.get(name)) | flat
