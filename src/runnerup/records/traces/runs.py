"""Decisions grouped into runs: everything that the agent did about one user message."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from runnerup.records.traces.rows import Row
from runnerup.selection import NO_TOOL

Run = list[Row]
_OPEN_RUNS_SEARCHED = 256


def runs_of(rows: Iterable[Row]) -> list[Run]:
    """Group rows that are oldest first.

    With no other instrumentor each decision has a trace of its own, so a step is tied to the one
    before by its conversation, and by its trace and captured history where those tell more.
    """
    runs: list[Run] = []
    unfinished: dict[str, list[Run]] = defaultdict(list)
    for row in rows:
        waiting = unfinished[row.conversation]
        candidates = [run for run in waiting if _continues(run[-1], row)] if row.step else []
        if candidates:
            run = max(reversed(candidates), key=lambda run: _fit(run[-1], row))
            waiting.remove(run)
            run.append(row)
        else:
            runs.append(run := [row])
        if row.called != (NO_TOOL,):
            waiting.append(run)
            del waiting[:-_OPEN_RUNS_SEARCHED]
        elif not waiting:
            del unfinished[row.conversation]
    return runs


def _continues(last: Row, row: Row) -> bool:
    return last.step < row.step and (last.message_key, last.point) == (row.message_key, row.point)


def _fit(last: Row, row: Row) -> tuple[bool, bool, bool]:
    follows = bool(
        last.content
        and last.content.reply
        and row.content
        and any(m.tool_calls == last.content.reply.tool_calls for m in row.content.step.turn)
    )
    return (last.trace_id == row.trace_id, follows, last.step == row.step - 1)
