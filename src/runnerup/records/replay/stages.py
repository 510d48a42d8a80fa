"""A replay from start to end: read every source, decide what the log lacks, and write back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from runnerup import models
from runnerup.records.replay.deciding import Replayer
from runnerup.records.replay.output import Output
from runnerup.records.replay.store import CallStore, temporary_store
from runnerup.records.replay.summary import Summary
from runnerup.records.replay.workers import replay_all
from runnerup.records.replay.write_back import write_back
from runnerup.records.traces.containers import read_spans
from runnerup.records.traces.conventions import read_call
from runnerup.records.traces.conventions.calls import Skip
from runnerup.records.traces.phoenix import Phoenix
from runnerup.records.traces.sources import PHOENIX, Reading, size_of
from runnerup.records.traces.spans import Span
from runnerup.selection import UsageError
from runnerup.settings import Settings
from runnerup.support.frontend import Advance, Frontend
from runnerup.support.words import count_of

_FAILURES_IN_A_ROW = 10


@dataclass(frozen=True, slots=True)
class Job:
    sources: Sequence[str]
    output: str
    settings: Settings
    since: datetime | None = None
    until: datetime | None = None
    concurrency: int | None = None
    write_back: bool = False

    @property
    def projects(self) -> list[str]:
        return [s.removeprefix(PHOENIX) for s in self.sources if s.startswith(PHOENIX)]


def replay(job: Job, frontend: Frontend) -> Summary:
    if job.write_back and not job.projects:
        raise UsageError(f"--write-back needs a Phoenix project as a source: {PHOENIX}NAME")
    size, summary = size_of(job.sources), Summary(job.output)
    with frontend.progress("Loading the model", None):
        replayer = Replayer(job.settings)
    output = Output(job.output, replayer.stamp)
    with temporary_store() as store:
        with frontend.progress("Resuming", output.size) as advance:
            for decision in output.decisions(advance):
                store.mark_done(decision.span_id)
        with frontend.progress("Reading", size) as advance:
            _read(job, store, summary, advance)
        _decide(job, replayer, store, output, summary, frontend)
        if job.write_back:
            with_text = job.settings.capture_content == "true"
            summary.written_back = write_back(
                job.projects, output, store, frontend.progress, with_text=with_text
            )
    return summary


def _read(job: Job, store: CallStore, summary: Summary, advance: Advance) -> None:
    losses, out_of_range = Reading(), False
    earliest = job.since.timestamp() * 1e9 if job.since else float("-inf")
    latest = job.until.timestamp() * 1e9 if job.until else float("inf")
    for source in job.sources:
        project = source.removeprefix(PHOENIX) if source.startswith(PHOENIX) else None
        spans: Iterator[Span | None]
        if project is None:
            spans = read_spans(source, advance, partial(losses.too_long.update, [source]))
        else:
            spans = Phoenix().spans(project, job.since, job.until, advance)
        for span in spans:
            if span is None:
                losses.unreadable[source] += 1
            elif earliest <= span.start_ns < latest:
                summary.spans += 1
                store.add(span, read_call(span), project)
            else:
                out_of_range = True
    store.finish_adding()
    summary.calls, summary.skipped = store.count_calls(), store.count_skipped()
    summary.duplicates = store.count_duplicates()
    summary.warnings += losses.warnings
    if not summary.calls:
        raise UsageError(_why_nothing(job, summary, out_of_range))


def _why_nothing(job: Job, summary: Summary, out_of_range: bool) -> str:
    where = ", ".join(job.sources)
    if summary.skipped:
        causes = summary.explanations
    elif summary.spans:
        causes = [f"Read {count_of(summary.spans, 'span')}, and none is an LLM span."]
    elif out_of_range or (job.projects and (job.since or job.until)):
        causes = ["No span is within --since and --until."]
    else:
        causes = ["Found no spans; give OTLP JSON, or a JSON export of Langfuse or MLflow."]
    return " ".join([f"nothing to replay in {where}.", *causes, *summary.warnings])


def _decide(
    job: Job,
    replayer: Replayer,
    store: CallStore,
    output: Output,
    summary: Summary,
    frontend: Frontend,
) -> None:
    count = store.count_undecided()
    summary.already_decided = summary.calls - count
    if count and job.settings.model.is_hosted:
        frontend.tell(
            f"For up to {count_of(count, 'call')}, sending {models.destination(job.settings)}."
        )
    failure, in_a_row = "", 0
    with (
        output.appending() as log,
        frontend.progress("Deciding", count) as advance,
        closing(replay_all(replayer, store.undecided(), count, job.concurrency)) as batches,
    ):
        for results in batches:
            log.writelines(results.lines)
            log.flush()
            advance(len(results.lines) + len(results.failures) + results.sampled_out)
            summary.decided += len(results.lines)
            summary.failed += len(results.failures)
            summary.without_reply += results.without_reply
            summary.skipped[Skip.SAMPLED_OUT] += results.sampled_out
            failure = results.failures[-1] if results.failures else failure
            in_a_row = 0 if results.lines else in_a_row + len(results.failures)
            if in_a_row >= _FAILURES_IN_A_ROW:
                summary.warnings.append(f"Stopped after {in_a_row} failures in a row.")
                break
    if summary.failed and not (summary.decided or summary.already_decided):
        raise UsageError(failure)
    if summary.failed:
        failed = count_of(summary.failed, "call")
        summary.warnings.append(f"For {failed}, {failure}. Run this again to retry.")
