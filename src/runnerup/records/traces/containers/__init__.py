"""The files that traces come in. Each module here turns one layout's JSON into raw spans."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from runnerup.records.traces import otlp_file
from runnerup.records.traces.containers import langfuse, mlflow, plain, snake_case_otlp
from runnerup.records.traces.json_file import read_documents
from runnerup.records.traces.spans import MALFORMED, Span, parse_json
from runnerup.support.frontend import Advance

Container = Callable[[dict[str, Any]], Iterable[Span | None] | None]
"""The spans in a JSON object, or `None` if the object is laid out in another way."""

CONTAINERS: tuple[Container, ...] = (
    snake_case_otlp.spans_in,
    mlflow.spans_in,
    langfuse.spans_in,
    plain.spans_in,
)
_OTLP = b'"resourceSpans"'
_OTHER_SIGNALS = {"resourceMetrics", "resourceLogs"}
_WRAPPERS = ("traces", "spans", "data")


def read_spans(
    path: str, advance: Advance, on_long_line: Callable[[], object]
) -> Iterator[Span | None]:
    """Each span in the file, and `None` for each line or span that cannot be read."""
    for document in read_documents(path, advance, on_long_line):
        if document is None:
            yield None
        elif _OTLP in document:
            yield from otlp_file.spans_in(document)
        elif document.strip(b"\xef\xbb\xbf\x1a \t\r\n"):
            try:
                yield from _spans_in(parse_json(document))
            except MALFORMED:
                yield None


def _spans_in(value: dict[str, Any]) -> Iterator[Span | None]:
    for container in CONTAINERS:
        if (spans := container(value)) is not None:
            yield from spans
            return
    for key in _WRAPPERS:  # As an API or a command line wraps one page of results.
        if isinstance(listed := value.get(key), list):
            for item in listed:
                try:
                    yield from _spans_in(item)
                except MALFORMED:
                    yield None
            return
    if value and not _OTHER_SIGNALS & value.keys():
        yield None
