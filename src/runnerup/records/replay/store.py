"""The recorded calls, each once. They wait in a temporary database, so that memory stays flat."""

from __future__ import annotations

import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from runnerup.formats.fields import encodable
from runnerup.formats.handoffs import tool_of
from runnerup.records.replay.recorded import Recorded, merged, trace_id_of
from runnerup.records.replay.twins import FARTHEST_START, Sighting, Signs, same_calls
from runnerup.records.traces.conventions import session_of
from runnerup.records.traces.conventions.calls import ChatCall, Skip
from runnerup.records.traces.conventions.genai import tools_within
from runnerup.records.traces.spans import Span
from runnerup.selection import Tool, UsageError
from runnerup.support.hashing import short_hash
from runnerup.telemetry import names

_DEEPEST_CALL = 16
"""How many spans may lie between an agent's and its chat call's."""

# Every span has a row. One that shows a call has `tools`, or `skip` while those are not known.
_TABLES = """
CREATE TABLE spans (trace, span, parent, start, tools_within, tools, skip, has_text);
CREATE TABLE contents (row INTEGER PRIMARY KEY, project, signs, recorded);
CREATE TABLE calls (id PRIMARY KEY, row, trace, start, tools, project, is_decided);
CREATE TABLE tools (hash PRIMARY KEY, names, tools);
CREATE TABLE sessions (trace PRIMARY KEY, session) WITHOUT ROWID;
CREATE TABLE done (id PRIMARY KEY) WITHOUT ROWID;
CREATE INDEX by_time ON calls (start, id);
"""
_INDEXES = """
CREATE INDEX by_span ON spans (trace, span);
CREATE INDEX by_parent ON spans (trace, parent);
CREATE INDEX with_tools ON spans (trace) WHERE tools IS NOT NULL AND has_text;
"""


def _near(condition: str) -> str:
    """Whether a copy, the parent or a child of the span `this` meets the condition."""
    links = ("near.span = this.span", "near.span = this.parent", "near.parent = this.span")
    return " OR ".join(
        f"""EXISTS (SELECT 1 FROM spans AS near WHERE near.trace = this.trace AND {link}
        AND abs(near.start - this.start) <= {FARTHEST_START} AND {condition})"""
        for link in links
    )


# A span is not skipped if one around or within it gives the call. The Anthropic SDK adds such.
_IS_UNCOVERED = f"NOT ({_near('near.tools IS NOT NULL AND near.has_text')})"
# GenAI spans have no `tool_choice`, so only a span around or within one can show it to be fixed.
_IS_FIXED = f"SELECT {_near(f'near.skip = {Skip.FIXED_CHOICE.value!r}')} FROM spans AS this"
_WITHOUT_TOOLS = f"""
SELECT this.rowid, trace, parent, EXISTS (
  SELECT 1 FROM spans AS other INDEXED BY with_tools
  WHERE other.trace = this.trace AND other.tools IS NOT NULL AND other.has_text
) FROM spans AS this WHERE skip = {Skip.NO_TOOLS.value!r} AND has_text AND {_IS_UNCOVERED}
"""
_SIGHTINGS = """
SELECT row, trace, span, parent, start, session, names, signs
FROM spans JOIN contents ON row = spans.rowid JOIN tools ON hash = spans.tools
LEFT JOIN sessions USING (trace) ORDER BY start, span, trace
"""
_SKIPPED = f"""
SELECT skip, count(DISTINCT trace || span) FROM spans AS this
WHERE skip IS NOT NULL AND {_IS_UNCOVERED} GROUP BY skip
"""
_CALLS = """
FROM calls INDEXED BY by_time CROSS JOIN contents USING (row) JOIN tools ON hash = calls.tools
LEFT JOIN sessions USING (trace)
"""
_TO_DO = "calls.id NOT IN done AND shard_of(calls.id, :shards) = :shard"


class Shard(NamedTuple):
    number: int = 0
    of: int = 1


class Packed(NamedTuple):
    """A recorded call as it is stored, and as it travels to a worker."""

    recorded: bytes
    tools: bytes
    trace_session: str | None = None
    """Applications often name the session on the root span only."""

    def unpack(self) -> Recorded:
        recorded: Recorded = pickle.loads(self.recorded).with_tools(_unpack_tools(self.tools))
        if not self.trace_session:
            return recorded
        return replace(recorded, context={names.SESSION_ID: self.trace_session, **recorded.context})


_unpack_tools = lru_cache(maxsize=64)(pickle.loads)


@contextmanager
def temporary_store(given_tools: tuple[Tool, ...]) -> Iterator[CallStore]:
    # With no name, SQLite makes a file that only its owner can read, and that leaves no trace.
    with closing(sqlite3.connect("")) as database:
        try:
            yield CallStore(database, given_tools)
        except sqlite3.OperationalError as error:
            raise UsageError(
                f"cannot keep the calls in a temporary file ({error}); set TMPDIR to a folder "
                "with more room"
            ) from None


class CallStore:
    """`add` every span, then `finish`. Used from the command's main thread only."""

    def __init__(self, database: sqlite3.Connection, given_tools: tuple[Tool, ...]) -> None:
        database.executescript(f"PRAGMA journal_mode = OFF; {_TABLES}")
        database.create_function(
            "shard_of", 2, lambda id_, shards: int(short_hash(id_), 16) % shards
        )
        self._database, self._run = database, database.execute
        self._given = {tool.name: tool for tool in given_tools}
        self._last_tools: tuple[object, str] = (None, "")
        self.chat_spans = 0

    def add(self, span: Span, found: ChatCall | Skip | None, project: str | None) -> None:
        trace = trace_id_of(span)
        if session := session_of(span):
            self._run("INSERT OR IGNORE INTO sessions VALUES (?, ?)", (trace, encodable(session)))
        self.chat_spans += found is not None
        call = found if isinstance(found, ChatCall) else None
        has_tools = call and (call.step.tools or call.earlier)
        skip = found if not call else None if has_tools else Skip.NO_TOOLS
        within = tools_within(span)
        row = self._run(
            "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(trace, encodable(span.span_id), encodable(span.parent_id), span.start_ns),
                None if within is None else self._keep(within) if within else "",
                self._keep(call.step.tools) if call and has_tools else None,
                skip and str(skip),
                bool(call and call.step.messages),
            ),
        ).lastrowid
        if call:
            recorded = Recorded.of(span, call).with_tools(())
            packed = (pickle.dumps(Signs.of(span, call)), pickle.dumps(recorded))
            self._run("INSERT INTO contents VALUES (?, ?, ?, ?)", (row, project, *packed))

    def _keep(self, tools: tuple[Tool, ...]) -> str:
        """Tools are most of a call, and seldom change, so each list is stored once."""
        if tools != self._last_tools[0]:
            self._last_tools = (tools, short_hash(repr(tools), 16))
            whole = tuple(t if t.description else self._given.get(t.name, t) for t in tools)
            named = short_hash(repr(sorted({tool_of(tool.name) for tool in tools})))
            values = (self._last_tools[1], named, pickle.dumps(whole))
            self._run("INSERT OR IGNORE INTO tools VALUES (?, ?, ?)", values)
        return self._last_tools[1]

    def finish(self) -> Counter[Skip]:
        """Gives calls the tools that they lack, and makes one of twins. Returns what is skipped."""
        self._database.executescript(_INDEXES)
        self._run(f"CREATE TABLE lacking AS {_WITHOUT_TOOLS}")
        given = self._keep(tuple(self._given.values())) if self._given else None
        for row, trace, parent, others_have_tools in self._run("SELECT * FROM lacking"):
            # Where a trace does record tools, a call with none was offered none.
            if tools := self._agents_tools(trace, parent) or (not others_have_tools and given):
                self._run("UPDATE spans SET tools = ?, skip = NULL WHERE rowid = ?", (tools, row))
        any_fixed = self._one("SELECT 1 FROM spans WHERE skip = ?", Skip.FIXED_CHOICE.value)
        skipped: Counter[Skip] = Counter()
        seen = ([*place, pickle.loads(signs)] for *place, signs in self._run(_SIGHTINGS))
        for twins in same_calls(map(Sighting._make, seen)):
            rows = [one.row for one in twins]
            is_decided = any(one.signs.is_decided for one in twins)
            if not any(one.signs.words for one in twins):
                skipped[Skip.DECISION_WITHOUT_CONTENT] += 1
            elif any_fixed and not is_decided and any(map(self._is_fixed, rows)):
                for row in rows:
                    self._run("UPDATE spans SET has_text = FALSE WHERE rowid = ?", (row,))
            else:
                self._add_call(rows, is_decided)
        return skipped + Counter({Skip(reason): count for reason, count in self._run(_SKIPPED)})

    def _agents_tools(self, trace: str, span: str) -> str | None:
        query = "SELECT parent, tools_within FROM spans WHERE trace = ? AND span = ?"
        for _ in range(_DEEPEST_CALL):
            span, tools = self._run(query, (trace, span)).fetchone() or ("", "")
            if tools is not None:
                return str(tools)
        return None

    def _is_fixed(self, row: int) -> bool:
        return bool(self._one(f"{_IS_FIXED} WHERE this.rowid = ?", row))

    def _add_call(self, rows: list[int], is_decided: bool) -> None:
        query = """SELECT recorded, tools.tools, project
        FROM contents JOIN spans ON spans.rowid = row JOIN tools ON hash = spans.tools"""
        found = [self._run(f"{query} WHERE row = ?", (row,)).fetchone() for row in rows]
        one = reduce(merged, (Packed(recorded, tools).unpack() for recorded, tools, _ in found))
        project = next((project for *_, project in found if project), None)
        packed = pickle.dumps(one.with_tools(()))
        self._run("UPDATE contents SET recorded = ? WHERE row = ?", (packed, rows[0]))
        place = (one.decision_id, rows[0], one.trace_id, one.start_ns)
        values = (*place, self._keep(one.call.step.tools), project, is_decided)
        self._run("INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def mark_done(self, decision_id: str) -> None:
        self._run("INSERT OR IGNORE INTO done VALUES (?)", (decision_id,))

    def to_do(self, shard: Shard) -> Iterator[Packed]:
        """Oldest first."""
        query = f"SELECT recorded, tools.tools, session {_CALLS} WHERE {_TO_DO}"
        values = {"shard": shard.number, "shards": shard.of}
        return map(Packed._make, self._run(f"{query} ORDER BY start, calls.id", values))

    def count_to_do(self, shard: Shard) -> int:
        values = {"shard": shard.number, "shards": shard.of}
        return int(self._run(f"SELECT count(*) FROM calls WHERE {_TO_DO}", values).fetchone()[0])

    def count_with_names_only(self) -> int:
        """Calls none of whose tools has a description or arguments."""
        query = "SELECT (SELECT tools FROM tools WHERE hash = calls.tools), count(*) FROM calls"
        return sum(
            count
            for tools, count in self._run(f"{query} GROUP BY calls.tools")
            if not any(tool.description or tool.parameters for tool in pickle.loads(tools))
        )

    def project_lacking(self, decision_id: str) -> str | None:
        """The Phoenix project that a call came from, unless the call had a decision already."""
        query = "SELECT project FROM calls WHERE id = ? AND NOT is_decided"
        project: str | None = self._one(query, decision_id)
        return project

    def _one(self, query: str, *values: Any) -> Any:
        row = self._run(query, values).fetchone()
        return row and row[0]
