"""A call made again with the same arguments, which got the same result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from runnerup.report.findings.exchanges import Exchange, Suspect


def find(exchanges: Sequence[Exchange], newest: Sequence[Exchange]) -> Iterator[Suspect]:
    for again in newest:
        before = exchanges[: exchanges.index(again)]
        same = list(_same_before(again, before))
        if not same or again.was_stopped:
            continue
        # Good runs often look something up a second time, after other steps.
        is_in_a_row = all(other.position == again.position for other in _between(same[0], before))
        if len(same) > 1 or is_in_a_row or again.failed or again.is_accepted_write:
            times, what = len(same) + 1, "error" if again.failed else "result"
            why = f"It was called {times} times with these arguments, and got the same {what}."
            yield Suspect(again, why, (again.is_accepted_write, times), first=same[-1])


def _between(start: Exchange, exchanges: Sequence[Exchange]) -> Iterator[Exchange]:
    return (other for other in exchanges if other.position > start.position)


def _same_before(again: Exchange, earlier: Sequence[Exchange]) -> Iterator[Exchange]:
    """Newest first. A write in between may change the answer, and a user may ask for it again."""
    for other in reversed(earlier):
        if other.turn != again.turn and not again.failed:
            return
        if _is_same(other, again):
            yield other
        elif other.is_accepted_write:
            return


def _is_same(one: Exchange, other: Exchange) -> bool:
    is_alike = (one.call.name, one.result) == (other.call.name, other.result)
    return is_alike and one.arguments == other.arguments
