"""The chat calls in any sources that replay reads, for every command that goes over them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from runnerup.records.replay.recorded import Recorded
from runnerup.records.replay.store import CallStore, Shard, temporary_store
from runnerup.records.replay.summary import Found
from runnerup.records.replay.tool_file import read_tool_file
from runnerup.records.traces.containers import LAYOUTS, read_spans
from runnerup.records.traces.conventions import read_call
from runnerup.records.traces.losses import Losses
from runnerup.records.traces.phoenix import Phoenix
from runnerup.records.traces.sources import project_of, size_of
from runnerup.selection import Tool, UsageError
from runnerup.support.frontend import Advance, Progress
from runnerup.support.words import count_of


class Sources:
    def __init__(
        self,
        paths: Sequence[str],
        since: datetime | None = None,
        until: datetime | None = None,
        tools: str | None = None,
    ) -> None:
        """`tools` is a file of definitions, for the traces that lack them."""
        self.paths, self.since, self.until = paths, since, until
        self.size = size_of(paths)
        self.tools: tuple[Tool, ...] = read_tool_file(tools) if tools else ()

    @property
    def projects(self) -> list[str]:
        return [project for project in map(project_of, self.paths) if project is not None]


@dataclass(frozen=True, slots=True)
class Calls:
    """Oldest first, and each once, however many spans show it."""

    store: CallStore
    found: Found

    def __len__(self) -> int:
        return self.found.calls

    def __iter__(self) -> Iterator[Recorded]:
        return (packed.unpack() for packed in self.store.to_do(Shard()))


@contextmanager
def recorded_calls(sources: Sources, progress: Progress) -> Iterator[Calls]:
    """Raises `UsageError` if there is none."""
    with temporary_store(sources.tools) as store:
        with progress("Reading", sources.size) as advance:
            found = _read(sources, store, advance)
        yield Calls(store, found)


def _read(sources: Sources, store: CallStore, advance: Advance) -> Found:
    found, losses, out_of_range = Found(), Losses(), False
    earliest = sources.since.timestamp() * 1e9 if sources.since else float("-inf")
    latest = sources.until.timestamp() * 1e9 if sources.until else float("inf")
    for source in sources.paths:
        if (project := project_of(source)) is None:
            spans = read_spans(source, advance, losses)
        else:
            spans = Phoenix().spans(project, sources.since, sources.until, advance)
        for span in spans:
            if span is None:
                losses.unreadable[source] += 1
            elif earliest <= span.start_ns < latest:
                found.spans += 1
                store.add(span, read_call(span), project)
            else:
                out_of_range = True
                store.add(span, None, project)  # It may name a session, or an agent's tools.
    found.skipped = store.finish()
    found.calls = store.count_to_do(Shard())
    found.duplicates = store.chat_spans - found.calls - found.skipped.total()
    found.warnings += losses.warnings
    if not found.calls:
        raise UsageError(_why_nothing(sources, found, out_of_range))
    if names_only := store.count_with_names_only():
        found.warnings.append(
            f"For {count_of(names_only, 'call')}, the traces hold only the tools' names. Give "
            "their definitions with --tools FILE."
        )
    return found


def _why_nothing(sources: Sources, found: Found, out_of_range: bool) -> str:
    if found.skipped:
        causes = found.explanations
    elif found.spans:
        causes = [f"Read {count_of(found.spans, 'span')}, and none is an LLM span."]
    elif out_of_range or (sources.projects and (sources.since or sources.until)):
        causes = ["No span is within --since and --until."]
    else:
        causes = [f"Found no spans, and no assistant's message. What is read: {LAYOUTS}."]
    return " ".join([f"nothing to replay in {', '.join(sources.paths)}.", *causes, *found.warnings])
