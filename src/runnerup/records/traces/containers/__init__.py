"""The files that traces come in. Each module here turns one layout's JSON into raw spans."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from runnerup.formats.fields import items
from runnerup.records.traces.containers import jaeger, langfuse, mlflow, otlp, plain
from runnerup.records.traces.containers.conversations import Conversations
from runnerup.records.traces.containers.langsmith import Runs
from runnerup.records.traces.json_file import read_documents
from runnerup.records.traces.losses import Losses
from runnerup.records.traces.spans import MALFORMED, Span, parse_json
from runnerup.support.frontend import Advance

Container = Callable[[dict[str, Any]], Iterable[Span | None] | None]
"""The spans in a JSON object, or `None` if the object is laid out in another way."""

LAYOUTS = (
    "conversations with `messages`, one per line; OTLP JSON; or a JSON export of Jaeger, Tempo, "
    "Phoenix, LangSmith, Langfuse or MLflow"
)
_OTHER_SIGNALS = {"resourceMetrics", "resourceLogs"}
_WRAPPERS = ("traces", "trace", "spans", "runs", "post", "patch", "conversations", "data", "result")
"""As an API or a command line wraps one page of results."""


def read_spans(path: str, advance: Advance, losses: Losses) -> Iterator[Span | None]:
    """Each span in the file, and `None` for each line or span that cannot be read."""
    runs = Runs()
    containers: tuple[Container, ...] = (
        Conversations().spans_in,
        otlp.spans_in,
        jaeger.spans_in,
        mlflow.spans_in,
        runs.spans_in,
        langfuse.spans_in,
        plain.spans_in,
    )

    def spans_in(value: object) -> Iterator[Span | None]:
        if not isinstance(value, dict):
            losses.add_unknown(path, value)
            return
        try:
            for container in containers:
                if (spans := container(value)) is not None:
                    yield from spans
                    return
        except MALFORMED:
            yield None
            return
        wrapped = [value[key] for key in _WRAPPERS if isinstance(value.get(key), list | dict)]
        for inner in wrapped:
            for item in [inner] if isinstance(inner, dict) else items(inner):
                yield from spans_in(item)
        if value and not wrapped and not _OTHER_SIGNALS & value.keys():
            losses.add_unknown(path, value)

    for document in read_documents(path, advance, losses):
        try:
            yield from spans_in(parse_json(document))
        except MALFORMED:  # It may be the half of a line that a killed writer left before the next.
            yield from otlp.spans_in_line(document) if b'"resourceSpans"' in document else [None]
    yield from runs.unfinished()
