"""A run that ends on a write's error, with no later write to make up for it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from runnerup.formats.fields import get
from runnerup.records.traces.spans import decoded
from runnerup.report.findings.exchanges import Exchange, Suspect, quoted
from runnerup.selection import Message


def find(exchanges: Sequence[Exchange], turn: int, reply: Message | None) -> Iterator[Suspect]:
    """Where the agent gives the turn back. A later turn may yet recover: see `went_on_from`."""
    last = next((exchange for exchange in reversed(exchanges) if exchange.writes), None)
    if reply and not reply.tool_calls and last and last.turn == turn and last.failed:
        said = get(decoded(last.result), "error")
        error = quoted(said if isinstance(said, str) else last.result)
        yield Suspect(last, f"It failed with {error}, and no later write made up for it.")


def went_on_from(
    exchanges: Sequence[Exchange], turn: int, reply: Message | None
) -> Iterator[Exchange]:
    """The failed writes of earlier turns, which a call in this one shows were not the end."""
    if reply and reply.tool_calls:
        yield from (e for e in exchanges if e.writes and e.turn < turn and e.failed)
