"""LangSmith's runs: whole as its API lists them, or in the two halves that its client sends."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.records.traces.conventions import langsmith
from runnerup.records.traces.spans import Span, each_readable, object_in, read_id, read_times
from runnerup.telemetry import names


class Runs:
    """Of one file."""

    def __init__(self) -> None:
        self._unfinished: dict[str, dict[str, Any]] = {}

    def spans_in(self, value: dict[str, Any]) -> list[Span | None] | None:
        is_run = "run_type" in value or "dotted_order" in value or value.get("operation") == "patch"
        if not (is_run and (run_id := get(value, "id", "run_id"))):
            return None
        given = {key: inner for key, inner in value.items() if inner is not None}
        run = self._unfinished.pop(run_id, {}) | given
        spans = [
            s for child in items(run.pop("child_runs", ())) for s in self.spans_in(child) or ()
        ]
        if run.get("run_type") == "llm" and not (run.get("outputs") or run.get("error")):
            self._unfinished[run_id] = run
        elif "run_type" in run:
            spans += each_readable(_span, [run])
        return spans

    def unfinished(self) -> Iterator[Span | None]:
        """The calls whose second half never came."""
        return each_readable(_span, self._unfinished.values())


def _span(run: dict[str, Any]) -> Span:
    extra = object_in(run.get("extra"))
    metadata = object_in(extra.get("metadata") or get(run, "metadata", "custom_metadata"))
    # A run's own `session_id` is its project.
    attributes = {
        names.SESSION_ID: get(metadata, "thread_id", "session_id", "conversation_id"),
        names.USER_ID: metadata.get("user_id"),
    }
    if run["run_type"] == "llm":
        attributes |= {
            langsmith.INPUTS: object_in(run.get("inputs")),
            langsmith.OUTPUTS: object_in(run.get("outputs")),
            langsmith.PARAMETERS: object_in(extra.get("invocation_params")),
            langsmith.MODEL: metadata.get("ls_model_name"),
        }
    return Span(
        name=str(run.get("name") or ""),
        trace_id=read_id(run.get("trace_id")),
        span_id=read_id(get(run, "id", "run_id")),
        parent_id=read_id(run.get("parent_run_id")),
        **read_times(run["start_time"], run.get("end_time")),
        attributes=attributes,
        failed=bool(run.get("error")),
        scope="langsmith",
    )
