"""A selection whose decision or reply is still to come."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context

from runnerup.formats.reply import Reply
from runnerup.rules.plan import Plan, is_sampled
from runnerup.runtime.engine import Engine
from runnerup.runtime.recording.backlog import Backlog
from runnerup.runtime.recording.recorder import Lane, recorder
from runnerup.selection import Blocker, Decision, Message, Outcome, Step
from runnerup.settings import Settings
from runnerup.support.diagnostics import Guard, warn
from runnerup.telemetry.record import Record

ReadReply = Callable[[Any, Reply], None]

_READING = Guard("reading a chat model's reply")
_FINISHING = Guard("finishing a chat call")
_BACKLOG = (
    "decisions are being dropped, because the exporter or the model is too slow or no thread can "
    "be started. Use a BatchSpanProcessor, or lower RUNNERUP_SAMPLE_RATE."
)
_NO_DESTINATION = (
    "no tracer provider is set up, so there is nowhere to record decisions. Start the program "
    "with `runnerup run`, or set RUNNERUP_LOG."
)


class OpenRecord:
    """The only part of a call that reaches the recorder. No method raises into the application.

    The application's threads fill it in until it is abandoned, and the recorder's then emits it.
    """

    lane = Lane.SELECTIONS

    def __init__(
        self,
        engine: Engine,
        make_plan: Callable[[], Plan],
        context: Context,
        read_reply: ReadReply,
        reply: Reply,
    ) -> None:
        self._make_plan = make_plan
        self._plan: Plan | None = None
        self.emitter = engine.emitter
        self.outcome = Outcome.OBSERVED
        self.on_reply: list[Callable[[Message], None]] = []
        """Called once the application has had the whole reply."""
        self.discarded: Reply | None = None
        self.first_reply: Message | None = None
        self._engine = engine
        self._context = context
        # Read now: under OpenInference's LlamaIndex instrumentor it changes once that span ends.
        self._parent = trace.get_current_span(context).get_span_context()
        self._read_reply = read_reply
        self._reply: Reply | None = reply
        self._message: Message | None = None
        self._ended = threading.Lock()
        """Taken for good by the first of the threads or finalizers that end the call."""
        self._is_shortened = False

    @property
    def plan(self) -> Plan:
        """Made when first needed. For a call that is only observed, that is on the recorder."""
        self._plan = self._plan or self._make_plan()
        return self._plan

    def start(self, step: Step, settings: Settings) -> bool:
        """Ask for the decision, unless the mode cannot act and nobody would see it."""
        may_act = False
        if settings.gating or settings.sample_rate < 1:
            may_act, self.outcome = self.plan.may_act, self.plan.first_outcome
            if not may_act and not is_sampled(self.plan.conversation, settings):
                self.emitter.metrics.skip("sample_rate")
                return False
        has_room = recorder.has_room(self._engine.limits, self.lane)
        self._start_ns = time.time_ns()
        self._span: trace.Span | None = None
        is_late = has_room and self.emitter.can_start_late(self._parent)
        if not (is_late or self._start_span_now(settings, has_room=has_room, may_act=may_act)):
            return False
        self.decider = self._engine.decider(settings)
        self.pending = self.decider.ask(step, settings.timeout, urgent=may_act)
        if has_room:
            recorder.expect(self)
        return True

    def _start_span_now(self, settings: Settings, *, has_room: bool, may_act: bool) -> bool:
        """Whether a decision is still wanted. The gate goes on unrecorded if it has to."""
        emitter = self.emitter
        if not has_room:
            warn("backlog", _BACKLOG)
            emitter.metrics.skip("overloaded")
        span = emitter.start_span(self._context, self._start_ns) if has_room else None
        self._span = span or trace.INVALID_SPAN
        if may_act or self._span.is_recording():
            return True
        if was_sampled_out(self._span, self._parent):
            emitter.metrics.skip("unsampled_trace")
            return False
        is_wanted = has_room and emitter.has_other_destination(settings)
        if span and not is_wanted:
            warn("no destination", _NO_DESTINATION, once=True)
        return is_wanted

    @property
    def decision(self) -> Decision | None:
        answer = self.pending.answer
        return answer.result if answer and isinstance(answer.result, Decision) else None

    def set_outcome(self, outcome: Outcome) -> None:
        """For a call on which the plan let the mode act. It may have turned out that it cannot."""
        blocker = Blocker.UNSUPPORTED if outcome is Outcome.BLOCKED else None
        self._plan, self.outcome = replace(self.plan, blocked_by=blocker), outcome

    def read(self, item: Any) -> None:
        # Put back only after a clean read: half of a reply would misstate what was called.
        reply, self._reply = self._reply, None
        if reply is not None:
            with _READING:
                self._read_reply(item, reply)
                self._reply = reply
            if reply.finished:
                self.finish()

    def finish(self) -> None:
        with _FINISHING:
            if not self._ended.locked() and self._reply and not self._message:
                self._message = self._reply.message()
                self._tell_listeners(self._message)
        self.abandon()

    def abandon(self) -> None:
        """The call is over. Unless it finished, what it called stays unknown."""
        if not self._ended.acquire(blocking=False):
            return
        if self._reply and self._reply.complete and not self._message:
            # An application may stop reading once only token counts are left.
            with _FINISHING:
                self._message = self._reply.message()
                self._tell_listeners(self._message)
        self.on_reply.clear()  # They refer to this record, and to the request.
        recorder.submit(self, self._engine.limits)

    def _tell_listeners(self, message: Message | None) -> None:
        while message and self.on_reply:
            self.on_reply.pop()(message)

    def join(self, backlog: Backlog) -> int:
        step, size, self._is_shortened = backlog.admit(self.plan.step, self._engine.limits)
        self._plan = replace(self.plan, step=step)
        self.pending.question = None if self._is_shortened or self.pending.answer else step
        del self._make_plan
        self._read_reply = lambda *_: None  # The old ones hold the whole request.
        return size

    def hurry(self) -> None:
        """It waits for nothing but its decision."""

    def give_up(self) -> None:
        self.decider.expire(self.pending)

    def await_decision(self) -> None:
        self.decider.answer(self.pending)

    def emit(self) -> None:
        result, end_ns = self.decider.answer(self.pending)
        reply, discarded = self._reply or Reply(), self.discarded or Reply()
        record = Record(
            plan=self.plan,
            model=self.decider.info,
            model_identity=self.decider.identity,
            result=result,
            mode_outcome=self.outcome,
            reply=self._message,
            first_reply=self.first_reply,
            chat_input_tokens=_sum(reply.input_tokens, discarded.input_tokens),
            chat_output_tokens=_sum(reply.output_tokens, discarded.output_tokens),
            chat_cache_read_tokens=reply.cache_read_tokens + discarded.cache_read_tokens,
            chat_cache_write_tokens=reply.cache_write_tokens + discarded.cache_write_tokens,
            discarded_input_tokens=discarded.input_tokens,
            discarded_output_tokens=discarded.output_tokens,
            start_ns=self._start_ns,
            end_ns=end_ns,
            loading_seconds=self.pending.loading_seconds,
            is_shortened=self._is_shortened,
        )
        context = trace.set_span_in_context(trace.NonRecordingSpan(self._parent), self._context)
        span = self._span or self.emitter.start_span(context, self._start_ns)
        self.emitter.emit(record, span or trace.INVALID_SPAN, context)


def was_sampled_out(span: trace.Span, parent: trace.SpanContext) -> bool:
    """As opposed to there being no SDK, when a span has no id, or its parent's."""
    own = span.get_span_context()
    return own.is_valid and not (own.span_id == parent.span_id and own.trace_flags.sampled)


def _sum(received: int | None, discarded: int | None) -> int | None:
    return None if received is None else received + (discarded or 0)
