"""A write whose review, or whose tool, is still to come."""

from __future__ import annotations

import threading
import time
from dataclasses import replace

from opentelemetry import trace
from opentelemetry.context import Context

from runnerup.runtime.engine import Engine
from runnerup.runtime.holds import Hold
from runnerup.runtime.recording.backlog import Backlog
from runnerup.runtime.recording.open_record import was_sampled_out
from runnerup.runtime.recording.recorder import Lane, recorder
from runnerup.selection import ReviewOutcome
from runnerup.settings.model_kinds import ModelSpec
from runnerup.support.diagnostics import warn
from runnerup.telemetry import names
from runnerup.telemetry.review_record import ReviewPlan, ReviewRecord

_TOOL_COMES_SECONDS = 10.0
_TOOL_WAKES_SECONDS = 1.0
_POLL_SECONDS = 0.02
_NEVER_CAME = (
    "a doubted write was only observed, since no tool of {} had come to run it under its call's "
    "id. Unless it is waiting for a person, the application runs it where it cannot be held."
)


class OpenReview:
    """Started on the application's thread, and emitted on the recorder's."""

    lane = Lane.REVIEWS

    def __init__(
        self, engine: Engine, plan: ReviewPlan, context: Context, hold: Hold | None
    ) -> None:
        self.emitter = engine.emitter
        self._engine = engine
        self._plan = plan
        self._context = context
        self._hold = hold
        self._is_shortened = False
        self._is_hurried = False
        self._submitted = threading.Lock()

    def start(self, model: ModelSpec) -> None:
        """Ask for the review, unless the write cannot be held and nobody would see it."""
        settings = self._plan.settings
        may_hold = self._hold is not None and self._hold.standing.may_be_held
        has_room = recorder.has_room(self._engine.limits, self.lane)
        self._start_ns = time.time_ns()
        self._span = self._start_span() if has_room else trace.INVALID_SPAN
        parent = trace.get_current_span(self._context).get_span_context()
        is_seen = self._span.is_recording() or (
            not was_sampled_out(self._span, parent) and self.emitter.has_other_destination(settings)
        )
        if not has_room:
            warn("review backlog", "reviews are being dropped; lower RUNNERUP_SAMPLE_RATE.")
        if not (may_hold or (has_room and is_seen)):
            return
        self._reviewer = self._engine.reviewer(model, settings)
        self._pending = self._reviewer.ask(
            self._plan.write, settings.review_timeout, urgent=may_hold
        )
        if self._hold and may_hold:
            self._hold.review = (self._reviewer, self._pending)
        if has_room:
            recorder.expect(self)
            self.abandon()

    def _start_span(self) -> trace.Span:
        span = self.emitter.start_span(self._context, self._start_ns, names.REVIEW_SPAN)
        return span or trace.INVALID_SPAN

    def abandon(self) -> None:
        if self._submitted.acquire(blocking=False):
            recorder.submit(self, self._engine.limits)

    def join(self, backlog: Backlog) -> int:
        write = self._plan.write
        step, size, self._is_shortened = backlog.admit(write.step, self._engine.limits)
        self._plan = replace(self._plan, write=replace(write, step=step))
        if self._is_shortened and not (self._hold and self._hold.review):
            self._pending.question = None
        return size

    def hurry(self) -> None:
        self._is_hurried = True

    def give_up(self) -> None:
        self._reviewer.expire(self._pending)

    def await_decision(self) -> None:
        self._reviewer.answer(self._pending)
        hold, answered_at = self._hold, time.monotonic()
        while hold and hold.review and time.monotonic() < self._last_moment(hold, answered_at):
            hold.is_settled.wait(_POLL_SECONDS)

    def _last_moment(self, hold: Hold, answered_at: float) -> float:
        """For the tool to say what became of the write. It may never come."""
        if hold.is_claimed:
            return answered_at + _TOOL_WAKES_SECONDS
        return 0.0 if self._is_hurried else self._pending.asked_at + _TOOL_COMES_SECONDS

    def emit(self) -> None:
        result, end_ns = self._reviewer.answer(self._pending)
        hold, outcome = self._hold, None
        if hold:
            outcome = self._engine.holds.outcome_to_record(hold, self._record_again)
        record = ReviewRecord(
            plan=self._plan,
            model=self._reviewer.info,
            result=result,
            ruling=outcome or ReviewOutcome.OBSERVED,
            start_ns=self._start_ns,
            end_ns=end_ns,
            is_shortened=self._is_shortened,
        )
        if record.is_doubted and hold and hold.review and not hold.is_claimed:
            warn("never came", _NEVER_CAME.format(self._plan.framework), once=True)
        # The hold refers to this for as long as its tool may come, which must cost little.
        self._plan, self._is_shortened = self._plan.without_conversation(), True
        self.emitter.emit_review(record, self._span, self._context)

    def _record_again(self) -> None:
        again = OpenReview(self._engine, self._plan, self._context, self._hold)
        again._reviewer, again._pending = self._reviewer, self._pending
        again._start_ns, again._is_shortened = self._start_ns, True
        again._span = again._start_span()
        recorder.expect(again)
        again.abandon()
