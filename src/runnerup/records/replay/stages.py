"""A replay from start to end: read every source, decide what the log lacks, and write back."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field

from runnerup import models
from runnerup.records.replay.deciding import Replayer
from runnerup.records.replay.output import Log
from runnerup.records.replay.reading import Sources, recorded_calls
from runnerup.records.replay.store import CallStore, Shard
from runnerup.records.replay.summary import Summary
from runnerup.records.replay.workers import replay_all
from runnerup.records.replay.write_back import write_back
from runnerup.records.traces.conventions.calls import Skip
from runnerup.records.traces.sources import PHOENIX
from runnerup.selection import UsageError
from runnerup.settings import Settings
from runnerup.support.frontend import Frontend
from runnerup.support.words import count_of

_FAILURES_IN_A_ROW = 10


@dataclass(frozen=True, slots=True)
class Job:
    sources: Sources
    output: str
    settings: Settings
    shard: Shard = field(default_factory=Shard)
    concurrency: int | None = None
    write_back: bool = False


def replay(job: Job, frontend: Frontend) -> Summary:
    if job.write_back and not job.sources.projects:
        raise UsageError(f"--write-back needs a Phoenix project as a source: {PHOENIX}NAME")
    with frontend.progress("Loading the model", None):
        replayer = Replayer(job.settings, job.sources.tools)
    with (
        Log(job.output, replayer.stamp, "replay") as log,
        recorded_calls(job.sources, frontend.progress) as calls,
    ):
        store = calls.store
        summary = Summary(calls.found, job.output, in_shard=store.count_to_do(job.shard))
        with frontend.progress("Resuming", log.size) as advance:
            for decision in log.spans(advance):
                store.mark_done(decision.span_id)
        _decide(job, replayer, store, log, summary, frontend)
        if job.write_back:
            log.flush()
            with_text = job.settings.capture_content == "true"
            summary.written_back = write_back(
                job.sources.projects, log, store, frontend.progress, with_text=with_text
            )
    return summary


def _decide(
    job: Job, replayer: Replayer, store: CallStore, log: Log, summary: Summary, frontend: Frontend
) -> None:
    count = store.count_to_do(job.shard)
    summary.already_decided = summary.in_shard - count
    if count and job.settings.model.is_hosted:
        frontend.tell(
            f"For up to {count_of(count, 'call')}, sending {models.destination(job.settings)}."
        )
    failure, in_a_row, warnings = "", 0, summary.found.warnings
    with (
        frontend.progress("Deciding", count) as advance,
        closing(replay_all(replayer, store.to_do(job.shard), count, job.concurrency)) as batches,
    ):
        for results in batches:
            log.write(results.lines)
            advance(len(results.lines) + len(results.failures) + results.sampled_out)
            summary.decided += len(results.lines)
            summary.failed += len(results.failures)
            summary.without_reply += results.without_reply
            summary.found.skipped[Skip.SAMPLED_OUT] += results.sampled_out
            failure = results.failures[-1] if results.failures else failure
            in_a_row = 0 if results.lines else in_a_row + len(results.failures)
            if in_a_row >= _FAILURES_IN_A_ROW:
                warnings.append(f"Stopped after {in_a_row} failures in a row.")
                break
    if summary.failed and not (summary.decided or summary.already_decided):
        raise UsageError(failure)
    if summary.failed:
        failed = count_of(summary.failed, "call")
        warnings.append(f"For {failed}, {failure}. Run this again to retry.")
