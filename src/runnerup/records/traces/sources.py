"""A command's SOURCEs, read into rows."""

from __future__ import annotations

import gc
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import TypeVar, cast

from runnerup.records.files.compressed import start_of
from runnerup.records.traces.log_file import OUR_SPANS, read_log
from runnerup.records.traces.losses import MAX_LINE_MIB, Losses
from runnerup.records.traces.phoenix import Phoenix
from runnerup.records.traces.reviews import ReviewRow, read_row
from runnerup.records.traces.rows import Row
from runnerup.records.traces.spans import MALFORMED, Span
from runnerup.selection import UsageError
from runnerup.support.frontend import Advance, Progress, no_progress
from runnerup.support.words import count_of

PHOENIX = "phoenix:"
_TEXT_BUDGET = 25_000_000
_STRING_OVERHEAD = 50
_CHAT_SPAN = re.compile(
    r'"(messages"|run_type"|llm\.|gen_ai\.|mlflow\.spanType|langfuse\.observation|GENERATION")'
)
_START_SEARCHED = 4 << 20
_AnyRow = TypeVar("_AnyRow", bound=Row | ReviewRow)


@dataclass(slots=True)
class Reading(Losses):
    rows: list[Row] = field(default_factory=list)
    """Oldest first, each span once."""
    reviews: list[ReviewRow] = field(default_factory=list)
    """Likewise."""
    projects: dict[str, list[str]] = field(default_factory=dict)
    """The span ids that came from each Phoenix project."""


def project_of(source: str) -> str | None:
    """The Phoenix project that it names. `None` for a file."""
    return source.removeprefix(PHOENIX) if source.startswith(PHOENIX) else None


def size_of(sources: Sequence[str]) -> int | None:
    """The total that `advance` will reach, where that is known."""
    files = [source for source in sources if project_of(source) is None]
    for file in files:
        if not Path(file).exists():
            raise UsageError(f"{file}: no such file; name a Phoenix project as {PHOENIX}NAME")
    size = sum(Path(file).stat().st_size for file in files)
    return size if size and len(files) == len(sources) else None


def read_sources(
    sources: Sequence[str],
    *,
    content: bool = False,
    since: datetime | None = None,
    until: datetime | None = None,
    setup: str | None = None,
    with_reviews: bool = False,
    examine: Callable[[Row | ReviewRow], object] | None = None,
    advance: Advance = no_progress,
) -> Reading:
    """Read files and `phoenix:PROJECT`s. With `content`, rows hold all that was captured.

    `with_reviews` reads the reviews too, and then there need be no decision.
    `examine` sees each row with its content, which need not be kept for that.
    """
    reading = Reading()
    earliest = since.timestamp() if since else float("-inf")
    latest = until.timestamp() if until else float("inf")
    by_id: dict[str, Row | ReviewRow] = {}
    left_out: Counter[str] = Counter()
    text_kept = 0
    whole = content or examine is not None
    with garbage_collection_paused():
        for source in sources:
            if (project := project_of(source)) is None:
                spans = read_log(source, advance, reading)
            else:
                spans = Phoenix().spans(project, since, until, advance, name=OUR_SPANS)
            for row in _rows_in(spans, content=whole):
                if row is None:
                    reading.unreadable[source] += 1
                    continue
                if isinstance(row, ReviewRow):
                    if not (with_reviews and earliest <= row.started < latest):
                        continue
                elif not (earliest <= row.started < latest and row.setup.startswith(setup or "")):
                    left_out[row.setup] += 1
                    continue
                if project is not None:
                    reading.projects.setdefault(project, []).append(row.span_id)
                known = by_id.get(row.span_id)
                if known and known.message_key is not None:  # A log may have text, a backend none.
                    continue
                if examine:
                    examine(row)
                    row.content = row.content if content else None
                if row.message and not content:
                    text_kept += _ration_text(row, text_kept)
                by_id[row.span_id] = row
    # Ties are broken, so that shards' logs in any order read as the whole does.
    reading.rows = [row for row in by_id.values() if isinstance(row, Row)]
    reading.rows.sort(key=attrgetter("started", "step", "span_id"))
    reading.reviews = [row for row in by_id.values() if isinstance(row, ReviewRow)]
    reading.reviews.sort(key=attrgetter("started", "span_id"))
    if not (reading.rows or (reading.reviews and not setup)):
        raise UsageError(_why_empty(sources, reading, left_out, setup))
    return reading


def read_again(
    sources: Sequence[str], reading: Reading, rows: Iterable[_AnyRow], progress: Progress
) -> Iterator[_AnyRow]:
    """These rows with their content, one at a time: a huge log's would not fit in memory.

    Rows with no captured message are left out, as are those from a pipe, which is empty by now.
    """
    missing = {row.span_id for row in rows if row.message_key is not None}
    for source in sources:
        if not missing:
            return
        if not (source.startswith(PHOENIX) or Path(source).is_file()):
            continue
        with progress("Reading conversations", size_of([source])) as advance:
            for row in _rows_in(_spans_again(source, reading, missing, advance), content=True):
                if row and row.content and row.span_id in missing:
                    missing.remove(row.span_id)
                    yield cast(_AnyRow, row)
                if not missing:
                    return


def _spans_again(
    source: str, reading: Reading, span_ids: set[str], advance: Advance
) -> Iterable[Span | None]:
    if (project := project_of(source)) is None:
        return read_log(source, advance, Losses(), span_ids)
    held = sorted(span_ids.intersection(reading.projects.get(project, ())))
    return Phoenix().spans_by_id(project, held, OUR_SPANS)


def _rows_in(spans: Iterable[Span | None], *, content: bool) -> Iterator[Row | ReviewRow | None]:
    """`None` for each span that cannot be read."""
    for span in spans:
        try:
            if span is None:
                yield None
            elif row := read_row(span, content=content):
                yield row
        except MALFORMED:
            yield None


def _ration_text(row: Row | ReviewRow, kept: int) -> int:
    """In a huge log, keep the messages of disagreements only, and in the end of none."""
    is_disagreement = isinstance(row, Row) and row.agreed is False
    if kept > (2 * _TEXT_BUDGET if is_disagreement else _TEXT_BUDGET):
        row.message = ""
        return 0
    return len(row.message) + _STRING_OVERHEAD


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Rows hold no cycles, and looking for some among a million takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _why_empty(
    sources: Sequence[str], reading: Reading, left_out: Counter[str], setup: str | None
) -> str:
    where = ", ".join(sources)
    replay = f"`runnerup replay {shlex.join(sources)} --output decisions.jsonl.xz`"
    if setup and left_out and not any(found.startswith(setup) for found in left_out):
        known = ", ".join(found for found, _ in left_out.most_common(5))
        return f"no decision in {where} has the setup {setup}; the commonest are {known}"
    if left_out:
        return f"no decision in {where} is within --since and --until"
    if any(_CHAT_SPAN.search(start_of(source, _START_SEARCHED)) for source in sources):
        return f"{where} holds chat calls, but no decisions yet; make them with {replay}"
    if too_long := reading.too_long.total():
        return f"no decisions in {where}: {count_of(too_long, 'line')} of over {MAX_LINE_MIB} MiB"
    if unreadable := reading.unreadable.total():
        return f"no decisions in {where}: {count_of(unreadable, 'line')} not in OTLP's JSON format"
    in_phoenix = any(source.startswith(PHOENIX) for source in sources)
    return (
        f"no decisions in {where}; record some with "
        "`RUNNERUP_LOG=decisions.jsonl runnerup run python app.py`"
        + (f", or decide on its chat calls with {replay}" if in_phoenix else "")
    )
