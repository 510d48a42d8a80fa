"""A write that a reviewer doubted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from runnerup.records.traces.reviews import ReviewRow
from runnerup.report.findings.finding import Finding
from runnerup.selection import ReviewOutcome

_ACTED = (ReviewOutcome.HELD, ReviewOutcome.INSISTED)


def once_each(reviews: Sequence[ReviewRow]) -> list[ReviewRow]:
    """A call may have been reviewed both live and afterwards. A hold is what happened to it."""
    by_call: dict[object, ReviewRow] = {}
    for review in reviews:
        call = (review.trace_id, review.message_key, review.tool, review.call_id or review.span_id)
        key = (*call, review.outcome == ReviewOutcome.INSISTED)
        by_call[key] = max(by_call.get(key, review), review, key=_weight)
    return list(by_call.values())


def _weight(review: ReviewRow) -> tuple[bool, float]:
    return review.outcome in _ACTED, -1.0 if review.doubt is None else review.doubt


def find(reviews: Sequence[ReviewRow], threshold: float) -> Iterator[Finding]:
    """Reviews are oldest first. A call that was sent again is listed whenever its hold is."""
    holds: dict[tuple[str, str], ReviewRow] = {}
    for review in reviews:
        doubted = review
        if review.outcome == ReviewOutcome.HELD:
            holds[review.conversation, review.tool] = review
        elif review.outcome == ReviewOutcome.INSISTED and (review.doubt or 0) < threshold:
            doubted = holds.get((review.conversation, review.tool), review)
        if doubted.doubt is None or doubted.doubt < threshold:
            continue
        yield Finding(
            kind="doubted_write",
            tool=review.tool,
            why=doubted.reason or "The reviewer's reason is recorded only with the text.",
            trace_id=review.trace_id,
            span_id=review.span_id,
            shown_by=review,
            call_id=review.call_id,
            gravity=(doubted.doubt, review.outcome != ReviewOutcome.HELD),
            doubt=doubted.doubt,
            outcome=review.outcome,
        )
