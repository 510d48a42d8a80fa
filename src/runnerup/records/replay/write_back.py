"""Copies a replay's decisions into the Phoenix projects that their calls came from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from runnerup.formats.fields import to_json
from runnerup.records.replay.output import Log
from runnerup.records.replay.store import CallStore
from runnerup.records.traces.phoenix import Phoenix
from runnerup.records.traces.spans import Span, decoded
from runnerup.support.frontend import Progress
from runnerup.telemetry import names


def write_back(
    projects: list[str], log: Log, store: CallStore, progress: Progress, *, with_text: bool
) -> int:
    """From the log, so that it also covers what an earlier run decided. Returns how many."""
    written = 0

    def missing_from(project: str) -> Iterator[Span]:
        nonlocal written
        with progress(f"Writing to {project}", log.size) as advance:
            for span in log.spans(advance):
                if store.project_lacking(span.span_id) == project:
                    written += 1
                    yield span if with_text else _without_text(span)

    for project in dict.fromkeys(projects):
        Phoenix().add_spans(project, missing_from(project))
    return written


def _without_text(span: Span) -> Span:
    """As a live span is, when only the log captures content."""
    content = {names.INPUT_VALUE: to_json({"options": span.attributes.get(names.OPTIONS, [])})}
    if isinstance(output := decoded(span.attributes.get(names.OUTPUT_VALUE)), dict):
        output.pop("reply", None)
        content[names.OUTPUT_VALUE] = to_json(output)
    return replace(span, attributes=span.attributes | content)
