"""What the page's script needs to draw conversations and to take labels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from runnerup.records.traces.reviews import ReviewRow
from runnerup.records.traces.rows import Row
from runnerup.report.build import Report
from runnerup.report.excerpts import Descriptions, Excerpt, Excerpts
from runnerup.report.findings.finding import Finding
from runnerup.report.page.listing import Listing
from runnerup.selection import NO_TOOL, Message
from runnerup.support.hashing import short_hash

_LIKELIEST_SHOWN = 3


def page_data(report: Report, listing: Listing, excerpts: Excerpts) -> dict[str, Any]:
    """Steps repeat each other's messages and tools, so they name them by position in a table."""
    messages: dict[Message, int] = {}
    toolsets: dict[tuple[frozenset[str], Descriptions], int] = {}

    def position_of(message: Message | None) -> int | None:
        return None if message is None else messages.setdefault(message, len(messages))

    def excerpt_of(row: Row | ReviewRow) -> Excerpt:
        return excerpts.of(row).shortened() if listing.is_shortened else excerpts.of(row)

    to_label = {row for queue in listing.queues for row in queue.rows}
    steps: dict[str, dict[str, Any]] = {}
    for row in dict.fromkeys(listing.rows()):
        excerpt = excerpt_of(row)
        steps[row.span_id] = step = {
            "history": [position_of(message) for message in excerpt.history],
            "reply": position_of(excerpt.reply),
            "trace": row.trace_id,
        }
        if isinstance(row, Row):
            step |= _decision(row, report)
            if row in to_label:
                step["tools"] = toolsets.setdefault((row.offered, excerpt.tools), len(toolsets))
    findings = [
        _finding(finding, excerpt_of(finding.shown_by), messages)
        for found in listing.findings.values()
        for finding in found
    ]
    queues = [
        {"title": queue.title, "spans": [row.span_id for row in queue.rows]}
        for queue in listing.queues
    ]
    return {
        "steps": steps,
        "findings": findings,
        "messages": [
            (m.role, m.content, [(call.name, call.arguments) for call in m.tool_calls])
            for m in messages
        ],
        "toolsets": [_options(*toolset) for toolset in toolsets],
        "queues": queues,
        # A later page asks about other steps, and its file must not replace this one's.
        "labels_name": f"labels-{short_hash(str(queues))[:6]}",
    }


def _decision(row: Row, report: Report) -> dict[str, Any]:
    return {
        "called": row.first_called or row.called,
        "redone": bool(row.replaced),
        "choice": row.choice,
        "confidence": round(row.confidence, 4),
        "odds": _odds(row),
        "outcome": row.outcome,
        "point": row.point,
        "agent": row.agent,
        "label": report.expected.get(row.span_id, ()),
    }


def _finding(finding: Finding, excerpt: Excerpt, messages: Mapping[Message, int]) -> dict[str, Any]:
    """`marks` has the position of each message and call that the finding is about."""
    marks = [
        (messages[message], position)
        for message in filter(None, (*excerpt.history, excerpt.reply))
        for position, call in enumerate(message.tool_calls)
        if finding.is_about(call)
    ]
    step = finding.shown_by.span_id
    return {"step": step, "marks": marks, "trace": finding.trace_id, "span": finding.span_id}


def _odds(row: Row) -> list[tuple[str, float]]:
    odds = dict(zip(row.options[:_LIKELIEST_SHOWN], row.probabilities, strict=False))
    if row.called_probability is not None:
        odds.setdefault(row.first_called[0], row.called_probability)
    return [(tool, round(probability, 4)) for tool, probability in odds.items()]


def _options(offered: frozenset[str], described: Descriptions) -> list[tuple[str, str]]:
    """By name, since an order by probability would give the decision model's pick away."""
    options = dict.fromkeys(offered, "") | dict(described)
    if NO_TOOL in options:
        options[NO_TOOL] = "Reply in words."
    return sorted(options.items(), key=lambda item: (item[0] != NO_TOOL, item[0].casefold()))
