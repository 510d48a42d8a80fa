"""Looks at each conversation once, as it is read, and keeps only what it finds."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter

from runnerup.records.traces.reviews import ReviewRow
from runnerup.records.traces.rows import Content, Row
from runnerup.report.findings import doubted_write, invented_value, repeated_call, unresolved_error
from runnerup.report.findings.exchanges import Exchange, Suspect, exchanges_in
from runnerup.report.findings.finding import KINDS, Finding
from runnerup.report.findings.findings import Coverage, Findings
from runnerup.selection import Message, Point, ReviewOutcome, ToolCall

_CALLERS_SEARCHED = 256


@dataclass(frozen=True, slots=True)
class _Lead:
    """A finding that the rest of the log may yet outdo or undo."""

    finding: Finding
    seen_at: Row
    step: int
    """The one that made the call."""


class Examiner:
    """Spans come in any order, so each is judged on the conversation that it holds itself."""

    def __init__(self, review_threshold: float) -> None:
        self._threshold = review_threshold
        self._leads: dict[tuple[str, int], list[_Lead]] = defaultdict(list)
        self._recovered: set[int] = set()
        self._reviewed_calls: dict[str, ToolCall] = {}
        self._examined = self._cut = 0

    def __call__(self, row: Row | ReviewRow) -> None:
        if row.content is None:
            return
        if isinstance(row, ReviewRow):
            is_listed = (row.doubt or 0) >= self._threshold or row.outcome == ReviewOutcome.INSISTED
            if is_listed and row.content.reply and row.content.reply.tool_calls:
                self._reviewed_calls[row.span_id] = row.content.reply.tool_calls[0]
        elif row.point == Point.TOOL:
            self._examined += 1
            self._cut += row.content.is_cut
            if exchanges := list(exchanges_in(row.content.step.messages, row.writes)):
                with suppress(RecursionError):  # JSON nested deeper than Python can follow.
                    self._examine(row, row.content, exchanges)

    def _examine(self, row: Row, content: Content, exchanges: list[Exchange]) -> None:
        messages = content.step.messages
        roles = [message.role for message in messages]
        turn = roles.count("user")
        # Earlier results were the newest at an earlier step.
        latest = max(position for position, role in enumerate(roles) if role == "assistant")
        newest = [exchange for exchange in exchanges if exchange.position == latest]
        suspects = {
            "invented_value": () if content.is_cut else invented_value.find(content.step, newest),
            "repeated_call": repeated_call.find(exchanges, newest),
            "unresolved_error": unresolved_error.find(exchanges, turn, content.reply),
        }
        for kind, found in suspects.items():
            for suspect in found:
                key = _key(row, suspect.first or suspect.exchange)
                self._leads[kind, key].append(_lead(kind, suspect, row, messages))
        went_on_from = unresolved_error.went_on_from(exchanges, turn, content.reply)
        self._recovered.update(_key(row, exchange) for exchange in went_on_from)

    def findings(self, rows: Sequence[Row], reviews: Sequence[ReviewRow]) -> Findings:
        """Both are oldest first."""
        reviews = doubted_write.once_each(reviews)
        doubted = list(doubted_write.find(reviews, self._threshold))
        for finding in doubted:
            if call := self._reviewed_calls.get(finding.span_id):
                finding.quote(call)
        leads = list(self._standing_leads())
        _tie_to_callers(leads, rows)
        traces = {finding.trace_id for finding in doubted}
        agents = {(r.trace_id, t): r.agent for r in rows if r.trace_id in traces for t in r.called}
        for finding in doubted:
            finding.agent = agents.get((finding.trace_id, finding.tool), "")
        found = [*doubted, *(lead.finding for lead in leads)]
        found.sort(key=lambda f: (f.shown_by.started, f.span_id))
        found.sort(key=lambda f: (-list(KINDS).index(f.kind), f.gravity), reverse=True)
        return Findings(found, Coverage.of(rows, reviews, self._examined, self._cut))

    def _standing_leads(self) -> Iterator[_Lead]:
        """A loop is one finding, at its longest."""
        for (kind, key), leads in self._leads.items():
            if not (kind == "unresolved_error" and key in self._recovered):
                gravest = max(lead.finding.gravity for lead in leads)
                yield from (lead for lead in leads if lead.finding.gravity == gravest)


def _key(row: Row, exchange: Exchange) -> int:
    return hash((row.conversation, exchange.call))


def _lead(kind: str, suspect: Suspect, row: Row, messages: Sequence[Message]) -> _Lead:
    call, step = suspect.exchange.call, 0
    for message in messages[: suspect.exchange.position]:
        step = 0 if message.role == "user" else step + (message.role == "assistant")
    finding = Finding(
        kind=kind,
        tool=call.name,
        why=suspect.why,
        trace_id=row.trace_id,
        span_id=row.span_id,
        shown_by=row,
        call_id=call.id,
        gravity=suspect.gravity,
    )
    finding.quote(call)
    return _Lead(finding, row, step)


def _tie_to_callers(leads: Sequence[_Lead], rows: Sequence[Row]) -> None:
    """A finding shows at the step that got the result, and belongs to the one that called."""
    conversations = {lead.seen_at.conversation for lead in leads}
    callers = defaultdict(list)
    for row in rows:
        for tool in row.called if row.conversation in conversations else ():
            callers[row.conversation, row.step, tool].append(row)
    for lead in leads:
        later, finding = lead.seen_at, lead.finding
        caller = _likeliest(callers[later.conversation, lead.step, finding.tool], later)
        finding.span_id, finding.trace_id = caller.span_id, caller.trace_id
        finding.agent = caller.agent


def _likeliest(callers: Sequence[Row], later: Row) -> Row:
    """Conversations that open alike share an id, so there may be many."""
    end = bisect_right(callers, later.started, key=attrgetter("started"))
    recent = reversed(callers[max(end - _CALLERS_SEARCHED, 0) : end])
    return max(
        (row for row in recent if row is not later),
        key=lambda row: (row.trace_id == later.trace_id, row.message_key == later.message_key),
        default=later,
    )
