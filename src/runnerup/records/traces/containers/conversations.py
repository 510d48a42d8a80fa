"""Conversations, one per line. Each is a trace, with a span for each of the assistant's replies."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from runnerup.formats.fields import get, items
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
        messages = decoded(value.get("messages"))  # Tables often keep a list as its JSON text.
        return self._spans(value | {"messages": messages}) if isinstance(messages, list) else None

    def _spans(self, line: dict[str, Any]) -> Iterator[Span]:
        content = short_hash(json.dumps([line.get(key) for key in _IDENTIFYING], sort_keys=True))
        self._copies[int(content, 16)] += 1
        self._count += 1
        session = short_hash(f"{content} {self._copies[int(content, 16)]}", 16)
        own_id = str(line.get("id")).replace("-", "")
        trace_id = own_id.lower() if _TRACE_ID.fullmatch(own_id) else session
        messages = _with_calls_folded_in(line["messages"])
        for position, message in enumerate(messages):
            if not _is_reply(message):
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


def _is_reply(message: object) -> bool:
    return read_role(conversation.role_of(message)) == "assistant"


def _with_calls_folded_in(messages: list[Any]) -> list[Any]:
    """OpenAI's Responses format lists a reply's calls after it, as items of their own."""
    folded: list[Any] = []
    for item in messages:
        if get(item, "type") == "function_call":
            reply = folded.pop() if folded and _is_reply(folded[-1]) else {"role": "assistant"}
            item = reply | {"tool_calls": [*items(reply.get("tool_calls")), item]}
        folded.append(item)
    return folded
