"""Our own spans in a file of OTLP JSON, whether we wrote it or a Collector did."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from runnerup.records.traces.containers.otlp import spans_in_line
from runnerup.records.traces.json_file import read_documents
from runnerup.records.traces.losses import Losses
from runnerup.records.traces.spans import Span, read_id
from runnerup.support.frontend import Advance
from runnerup.telemetry import names

OUR_SPANS = (names.SPAN, names.REVIEW_SPAN)
_SPAN_ID = re.compile(rb'"spanId"\s*:\s*"([\w+/=]*)"')


def read_log(
    path: str, advance: Advance, losses: Losses, span_ids: Container[str] | None = None
) -> Iterator[Span | None]:
    """`None` for each line or span that cannot be read.

    With `span_ids`, a line that holds none of them is not parsed.
    """
    for line in read_documents(path, advance, losses):
        if span_ids is not None and not _holds_any(line, span_ids):
            continue
        if any(name.encode() in line for name in OUR_SPANS):
            yield from spans_in_line(line, OUR_SPANS)
        elif not line.endswith((b"}", b"]")):
            yield None


def _holds_any(line: bytes, span_ids: Container[str]) -> bool:
    try:
        return any(read_id(found.decode()) in span_ids for found in _SPAN_ID.findall(line))
    except ValueError:  # One bad id must not hide the line's other spans.
        return True
