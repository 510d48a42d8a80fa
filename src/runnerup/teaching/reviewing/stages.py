"""From recorded calls to a log of reviews: count, say what will be sent, then ask."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from opentelemetry.context import Context

from runnerup.models.reviewer import WHAT_IS_SENT
from runnerup.records.files.journal import resume_key
from runnerup.records.replay.output import STAMP, Log
from runnerup.records.replay.reading import Sources, recorded_calls
from runnerup.records.replay.recorded import Recorded
from runnerup.rules.holding import reviewed_calls
from runnerup.selection import Review, Write
from runnerup.settings import Settings
from runnerup.support.frontend import Frontend
from runnerup.support.hashing import short_hash
from runnerup.support.words import count_of
from runnerup.teaching.asking.batch import Batch
from runnerup.teaching.reviewing.reviewers import OfflineReviewer
from runnerup.telemetry import names
from runnerup.telemetry.content import review_content
from runnerup.telemetry.log_file import log_line
from runnerup.telemetry.masks import read_masks
from runnerup.telemetry.review_record import ReviewPlan, ReviewRecord, review_attributes

_FRAMEWORK = "replay"
_WRITES_IN_MEMORY = 512


class _Task(NamedTuple):
    recorded: Recorded
    write: Write
    span_id: str


@dataclass(slots=True)
class Summary:
    output: str
    calls: int = 0
    without_reply: int = 0
    writes: int = 0
    reviewed: int = 0
    already_reviewed: int = 0
    failed: int = 0
    doubted: int = 0
    """Among the earlier reviews too."""
    input_tokens: int = 0
    output_tokens: int = 0
    explanations: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Reviewing:
    """One run of the command. A write that gets no review is not logged, so a rerun tries again."""

    def __init__(
        self, reviewer: OfflineReviewer, settings: Settings, output: str, frontend: Frontend
    ) -> None:
        self._reviewer, self._settings, self._frontend = reviewer, settings, frontend
        self._masks, self._with_text = read_masks(), settings.capture_content != "false"
        self._stamp = resume_key(reviewer.identity, self._with_text, self._masks)
        self._log = Log(output, self._stamp, "review")
        self._doubts: dict[str, float] = {}
        self.summary = Summary(output)

    def run(self, sources: Sources, concurrency: int) -> Summary:
        with self._log, recorded_calls(sources, self._frontend.progress) as calls:
            self.summary.calls = len(calls)
            self.summary.explanations += calls.found.explanations
            self.summary.warnings += calls.found.warnings
            for span in self._log.spans():
                self._doubts[span.span_id] = float(span.attributes[names.REVIEW_DOUBT])
            if to_do := self._announce(calls):
                tasks = (task for call in calls for task in self._tasks_in(call))
                self._ask((t for t in tasks if t.span_id not in self._doubts), to_do, concurrency)
        threshold = self._settings.review_threshold
        self.summary.doubted = sum(doubt >= threshold for doubt in self._doubts.values())
        return self.summary

    def _tasks_in(self, recorded: Recorded) -> Iterator[_Task]:
        step, reply = recorded.call.step, recorded.call.reply
        if reply is None:
            return
        # A span leaves out what the server holds, or what came before the latest result.
        said = (message for message in step.messages if message.role != "system")
        first = next(said, None)
        is_partial = bool(first and first.role == "assistant" and not first.content)
        for position in reviewed_calls(step, reply, self._settings):
            write = Write.of(step, reply, position, lacks_history=is_partial)
            place = f"review of {recorded.trace_id} {recorded.decision_id} {position}"
            yield _Task(recorded, write, short_hash(place))

    def _announce(self, calls: Iterable[Recorded]) -> int:
        """How many writes are still to be reviewed."""
        summary, tokens = self.summary, 0
        with self._frontend.progress("Finding writes", summary.calls) as advance:
            for recorded in calls:
                summary.without_reply += recorded.call.reply is None
                for task in self._tasks_in(recorded):
                    summary.writes += 1
                    if task.span_id in self._doubts:
                        summary.already_reviewed += 1
                    else:
                        tokens += self._reviewer.tokens_for(task.write)
                advance(1)
        if to_do := summary.writes - summary.already_reviewed:
            size = count_of(to_do, "call") + (f", about {tokens:,} input tokens" if tokens else "")
            self._frontend.tell(f"Sending {WHAT_IS_SENT}, to {self._reviewer.route}: {size}.")
        return to_do

    def _ask(self, tasks: Iterator[_Task], count: int, concurrency: int) -> None:
        failures: Counter[str] = Counter()
        with self._frontend.progress("Reviewing", count) as advance:
            while some := [(task, 1) for task in islice(tasks, _WRITES_IN_MEMORY)]:
                batch = Batch(self._review, self._keep, advance)
                batch.run(some, concurrency)
                failures.update(map(str, batch.failures))
        self.summary.failed = failures.total()
        self.summary.warnings += [
            f"No review for {count_of(times, 'write')}: {why}. Run this again to retry."
            for why, times in failures.most_common()
        ]

    def _review(self, task: _Task) -> tuple[Review, int]:
        start = time.perf_counter_ns()
        return self._reviewer.review(task.write), time.perf_counter_ns() - start

    def _keep(self, task: _Task, answer: tuple[Review, int]) -> None:
        self._log.write([self._line(task, *answer)])
        self._log.flush()  # Each review is paid for.
        review, _ = answer
        self._doubts[task.span_id] = review.doubt
        self.summary.reviewed += 1
        self.summary.input_tokens += review.input_tokens or 0
        self.summary.output_tokens += review.output_tokens or 0

    def _line(self, task: _Task, review: Review, took_ns: int) -> bytes:
        recorded = task.recorded
        record = ReviewRecord(
            plan=ReviewPlan(task.write, self._settings, _FRAMEWORK, recorded.conversation),
            model=self._reviewer.info,
            result=review,
            start_ns=recorded.start_ns,
            end_ns=recorded.start_ns + took_ns,
        )
        attributes = review_attributes(record, Context(recorded.context))
        attributes |= review_content(record, self._masks, with_text=self._with_text)
        own, parent = recorded.span_and_parent(task.span_id)
        return log_line(record, attributes, own, parent, {**recorded.resource, STAMP: self._stamp})
