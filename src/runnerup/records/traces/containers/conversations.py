"""Conversations, one per line. Each is a trace, with a span for each of the assistant's replies."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from runnerup.formats.fields import get
from runnerup.formats.messages import read_role
from runnerup.records.traces.conventions import conversation
from runnerup.records.traces.spans import Span, decoded
from runnerup.support.hashing import short_hash
from runnerup.telemetry import names

_TRACE_ID = re.compile(r"[0-9a-fA-F]{32}")
_IDENTIFYING = ("id", "model", "system", "messages", "tools", "functions")
# A line has no time, so its place stands in for one, and keeps the steps in order.
_NS_A_LINE, _NS_A_MESSAGE = 10**6, 10**3


class Conversations:
    """Of one file. Ids come from a line's content, so they outlast edits to the other lines."""

    def __init__(self) -> None:
        self._copies: Counter[int] = Counter()
        self._count = 0

    def spans_in(self, value: dict[str, Any]) -> Iterator[Span] | None:
        # Tables and data sets often keep a list as its JSON text.
        line = {key: decoded(inner) if key != "system" else inner for key, inner in value.items()}
        return self._spans(line) if isinstance(line.get("messages"), list) else None

    def _spans(self, line: dict[str, Any]) -> Iterator[Span]:
        content = short_hash(json.dumps([line.get(key) for key in _IDENTIFYING], sort_keys=True))
        self._copies[int(content, 16)] += 1
        self._count += 1
        session = short_hash(f"{content} {self._copies[int(content, 16)]}", 16)
        own_id = str(line.get("id")).replace("-", "")
        trace_id = own_id.lower() if _TRACE_ID.fullmatch(own_id) else session
        messages = line["messages"]
        for position, message in enumerate(messages):
            if read_role(str(get(message, "role", "type"))) != "assistant":
                continue
            start = self._count * _NS_A_LINE + position * _NS_A_MESSAGE
            yield Span(
                name="reply",
                trace_id=trace_id,
                span_id=short_hash(f"{session} {position}"),
                start_ns=start,
                end_ns=start,
                attributes={
                    names.SESSION_ID: session,
                    conversation.REQUEST: line | {"messages": messages[:position]},
                    conversation.REPLY: message,
                },
            )
