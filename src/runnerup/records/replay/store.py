"""The calls to decide, each once. They wait in a temporary database, so that memory stays flat."""

from __future__ import annotations

import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from runnerup.formats.fields import encodable
from runnerup.records.replay.recorded import Recorded, merged, trace_id_of
from runnerup.records.traces.conventions import session_of
from runnerup.records.traces.conventions.calls import ChatCall, Skip
from runnerup.records.traces.spans import Span
from runnerup.selection import Tool, UsageError
from runnerup.support.hashing import short_hash

_SECOND = 10**9
_FARTHEST_START = 60 * _SECOND
_TEXT_COMPARED = 1000

# A tracer is one instrumentor at one layer. `shape` hashes the tools' names and the step, and
# `text` adds the user's message, if there is one.
_TABLES = """
CREATE TABLE calls (
  id, home_trace, start, end, shape, text, tracers, project, is_decided, tools, recorded
);
CREATE TABLE spans (
  trace, span, parent, start, call INTEGER, skip, PRIMARY KEY (trace, span)
) WITHOUT ROWID;
CREATE TABLE tools (hash PRIMARY KEY, tools);
CREATE TABLE sessions (trace PRIMARY KEY, session) WITHOUT ROWID;
CREATE TABLE done (id PRIMARY KEY) WITHOUT ROWID;
CREATE INDEX by_text ON calls (text, start);
CREATE INDEX by_id ON calls (id);
CREATE INDEX by_time ON calls (start);
CREATE INDEX by_trace ON spans (trace, start);
"""
# The same request at the same time. One tracer that shows it twice saw two calls, unless one span
# is the other's child. A decision span with no text can only be told by its trace.
_TWIN = """
SELECT rowid, 0, abs(start - :start) FROM calls
WHERE text = :text AND start BETWEEN :earliest AND :latest AND end >= :start
  AND NOT instr(tracers, :tracer)
UNION ALL
SELECT calls.rowid, -1, abs(calls.start - :start)
FROM spans INDEXED BY by_trace JOIN calls ON calls.rowid = spans.call
WHERE trace = :trace AND spans.start BETWEEN :earliest AND :latest AND end >= :start
  AND shape = :shape AND coalesce(text = :text, TRUE)
  AND (NOT instr(tracers, :tracer) OR span = :parent OR parent = :span)
ORDER BY 2, 3 LIMIT 1
"""
_NEAR = f"""
near.trace = skipped.trace AND (near.span = skipped.parent OR near.parent = skipped.span)
AND near.start BETWEEN skipped.start - {_FARTHEST_START} AND skipped.start + {_FARTHEST_START}
"""
# GenAI spans have no `tool_choice`, so only a span around or within one can show it to be fixed.
_FORGET_FIXED = f"""
DELETE FROM calls WHERE NOT is_decided AND rowid IN (
  SELECT near.call FROM spans AS skipped CROSS JOIN spans AS near INDEXED BY by_trace
  WHERE skipped.skip = :fixed AND {_NEAR}
)
"""
# A span is not skipped if its parent or child gives the call. The Anthropic SDK adds such spans.
_SKIPPED = f"""
SELECT skip, count(*) FROM spans AS skipped WHERE skip IS NOT NULL AND NOT EXISTS (
  SELECT 1 FROM spans AS near INDEXED BY by_trace JOIN calls ON calls.rowid = near.call
  WHERE text IS NOT NULL AND {_NEAR}
) GROUP BY skip
"""
_UNDECIDED = """
FROM calls INDEXED BY by_time JOIN tools ON hash = calls.tools
LEFT JOIN sessions ON trace = home_trace
WHERE text IS NOT NULL AND id NOT IN done
"""


class Packed(NamedTuple):
    """A recorded call as it is stored, and as it travels to a worker."""

    recorded: bytes
    tools: bytes
    trace_session: str | None = None
    """Applications often name the session on the root span only."""

    def unpack(self) -> Recorded:
        return _with_tools(pickle.loads(self.recorded), _unpack_tools(self.tools))


_unpack_tools = lru_cache(maxsize=64)(pickle.loads)


def _with_tools(recorded: Recorded, tools: tuple[Tool, ...]) -> Recorded:
    step = replace(recorded.call.step, tools=tools)
    return replace(recorded, call=replace(recorded.call, step=step))


@contextmanager
def temporary_store() -> Iterator[CallStore]:
    # With no name, SQLite makes a file that only its owner can read, and that leaves no trace.
    with closing(sqlite3.connect("")) as database:
        try:
            yield CallStore(database)
        except sqlite3.OperationalError as error:
            raise UsageError(
                f"cannot keep the calls in a temporary file ({error}); set TMPDIR to a folder "
                "with more room"
            ) from None


class CallStore:
    """Used from the command's main thread only."""

    def __init__(self, database: sqlite3.Connection) -> None:
        database.executescript(f"PRAGMA journal_mode = OFF; {_TABLES}")
        self._run = database.execute
        self._spans_added = 0
        self._last_tools: tuple[object, str] = (None, "")

    def add(self, span: Span, found: ChatCall | Skip | None, project: str | None) -> None:
        trace = trace_id_of(span)
        if session := session_of(span):
            self._run("INSERT OR IGNORE INTO sessions VALUES (?, ?)", (trace, encodable(session)))
        if found is None:
            return
        self._spans_added += 1
        place = {
            "trace": trace,
            "span": encodable(span.span_id),
            "parent": encodable(span.parent_id),
            "start": span.start_ns,
        }
        copy = self._one("SELECT call FROM spans WHERE trace = :trace AND span = :span", place)
        if isinstance(found, Skip):
            self._run(
                "INSERT OR IGNORE INTO spans VALUES (:trace, :span, :parent, :start, NULL, :skip)",
                place | {"skip": found.value},
            )
        else:
            row = self._add_call(span, found, place | {"project": project}, copy)
            self._run(
                "INSERT OR REPLACE INTO spans VALUES (:trace, :span, :parent, :start, :row, NULL)",
                place | {"row": row},
            )

    def _add_call(self, span: Span, call: ChatCall, values: dict[str, Any], row: int | None) -> Any:
        # A quick decision may be over just before the instrumentor starts its span.
        end = min(span.end_ns + _SECOND * bool(call.earlier), 2**63 - 1)
        values |= _fingerprint(call) | {
            "end": end,
            "earliest": span.start_ns - _FARTHEST_START,
            "latest": min(end, span.start_ns + _FARTHEST_START),
            "tracer": f"{short_hash(f'{span.scope} {span.name}')} ",
        }
        recorded = Recorded.of(span, call)
        if row := row or self._one(_TWIN, values):
            query = "SELECT recorded, tools.tools FROM calls JOIN tools ON hash = calls.tools"
            twin = Packed(*self._run(f"{query} WHERE calls.rowid = ?", (row,)).fetchone())
            self._run(
                """UPDATE calls SET id = :id, home_trace = :home,
                end = max(end, :end), text = coalesce(text, :text),
                tracers = tracers || :tracer, project = coalesce(project, :project),
                is_decided = :is_decided, tools = :tools, recorded = :recorded
                WHERE rowid = :row""",
                values | self._columns(merged(twin.unpack(), recorded)) | {"row": row},
            )
            return row
        return self._run(
            """INSERT INTO calls VALUES (:id, :home, :start, :end, :shape, :text, :tracer,
            :project, :is_decided, :tools, :recorded)""",
            values | self._columns(recorded),
        ).lastrowid

    def _columns(self, recorded: Recorded) -> dict[str, Any]:
        """Tools are most of a call, and seldom change, so each list is stored once."""
        tools = recorded.call.step.tools
        if tools != self._last_tools[0]:
            self._last_tools = (tools, short_hash(repr(tools), 16))
            self._run(
                "INSERT OR IGNORE INTO tools VALUES (?, ?)",
                (self._last_tools[1], pickle.dumps(tools)),
            )
        return {
            "id": recorded.decision_id,
            "home": recorded.trace_id,
            "is_decided": bool(recorded.call.earlier),
            "tools": self._last_tools[1],
            "recorded": pickle.dumps(_with_tools(recorded, ())),
        }

    def finish_adding(self) -> None:
        self._run(_FORGET_FIXED, {"fixed": Skip.FIXED_CHOICE.value})

    def mark_done(self, decision_id: str) -> None:
        self._run("INSERT OR IGNORE INTO done VALUES (?)", (decision_id,))

    def undecided(self) -> Iterator[Packed]:
        """Oldest first."""
        rows = self._run(f"SELECT recorded, tools.tools, session {_UNDECIDED} ORDER BY start")
        return map(Packed._make, rows)

    def count_undecided(self) -> int:
        return int(self._one(f"SELECT count(*) {_UNDECIDED}"))

    def count_calls(self) -> int:
        return int(self._one("SELECT count(text) FROM calls"))

    def count_skipped(self) -> Counter[Skip]:
        rows = self._run(_SKIPPED)
        skipped = Counter({Skip(reason): count for reason, count in rows})
        without_text = self._one("SELECT count(*) - count(text) FROM calls")
        return skipped + Counter({Skip.DECISION_WITHOUT_CONTENT: without_text})

    def count_duplicates(self) -> int:
        return self._spans_added - self.count_calls() - self.count_skipped().total()

    def project_lacking(self, decision_id: str) -> str | None:
        """The Phoenix project that a call came from, unless the call had a decision already."""
        query = "SELECT project FROM calls WHERE id = ? AND NOT is_decided"
        project: str | None = self._one(query, (decision_id,))
        return project

    def _one(self, query: str, values: Any = ()) -> Any:
        row = self._run(query, values).fetchone()
        return row and row[0]


def _fingerprint(call: ChatCall) -> dict[str, str | None]:
    """What every instrumentor records alike."""
    step = call.step
    index = call.earlier.step_index if call.earlier else step.index
    shape = short_hash(repr((index, sorted(tool.name for tool in step.tools))))
    words = "".join(step.user_text[: 2 * _TEXT_COMPARED].split())[:_TEXT_COMPARED]
    return {"shape": shape, "text": short_hash(shape + words) if step.messages else None}
