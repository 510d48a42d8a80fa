"""One chat call, from the moment it is read to the record of its selection."""

from __future__ import annotations

import time
from typing import Any

from opentelemetry import context, trace

from runnerup import gate
from runnerup.diagnostics import Guard, warn
from runnerup.formats.reply import Reply
from runnerup.runtime import scope
from runnerup.runtime.adapter import Call, ChatRequest, PatchPoint
from runnerup.runtime.engine import Engine, check_unfitted
from runnerup.runtime.recorder import recorder
from runnerup.runtime.refusals import is_refusal
from runnerup.selection import Decision, DecisionError, Message, Outcome, spell
from runnerup.telemetry import names
from runnerup.telemetry.emitter import Emitter
from runnerup.telemetry.metrics import SkipReason
from runnerup.telemetry.record import Record, called_in


class ChatCall:
    """A call that we own but do not decide. No method here or below raises into the host."""

    gate_waits = False

    def __init__(self, call: Call) -> None:
        self.call = call
        """What to send: the host's own call, unless the gate forces."""

    @property
    def is_forced(self) -> bool:
        return False

    def wait(self) -> None:
        """Wait for the decision, and force it if the gate says so."""

    async def wait_async(self) -> None:
        """The same, without blocking the event loop."""

    def should_resend(self, error: Exception) -> bool:
        """After an error before any output: whether to send `call`, now the original, again."""
        return False

    def read(self, item: Any) -> None:
        """Take the result, or a chunk."""

    def finish(self) -> None:
        """The reply is complete."""

    def abandon(self) -> None:
        """The call is over. Unless it finished, what it called stays unknown."""


def begin(engine: Engine, framework: str, point: PatchPoint, call: Call) -> ChatCall:
    with Guard(f"reading a {framework} call"):
        current = context.get_current()
        if scope.is_suppressed(current):
            return ChatCall(call)
        request = point.read_request(call)
        if request is None or len(request.step.options) < 2:
            engine.emitter.metrics.skip("fixed_choice")
            return ChatCall(call)
        decided = DecidedCall(engine, framework, point, call, request, current)
        if decided.start():
            return decided
    return ChatCall(call)


class DecidedCall(ChatCall):
    def __init__(
        self,
        engine: Engine,
        framework: str,
        point: PatchPoint,
        call: Call,
        request: ChatRequest,
        current: context.Context,
    ) -> None:
        self.call = self._original = call
        self._engine = engine
        self._framework = framework
        self._point = point
        self._request = request
        self._settings = settings = scope.in_force(engine.settings)
        parent = request.parent
        self._context = trace.set_span_in_context(parent, current) if parent else current
        session = current.get(names.SESSION_ID) or request.thread_id
        self._conversation = gate.conversation_of(request.step, session)
        self._arm = gate.arm_of(self._conversation, settings)
        forcible = request.forcing is not None and engine.refusals.allows(request)
        unfitted = check_unfitted(settings, request.step.tools)
        self._blocker = gate.blocker_of(
            request.step, settings, forcible=forcible, unfitted=unfitted
        )
        standing = gate.standing_outcome(self._arm, self._blocker)
        self.gate_waits = standing is None
        # A gate that is cancelled while it waits has only observed.
        self._outcome = standing or Outcome.OBSERVED
        self._forced_choice: str | None = None
        self._reply: Reply | None = Reply()
        self._message: Message | None = None
        self._open = [True]

    def start(self) -> bool:
        """Ask for the decision, unless the gate cannot act and nobody would see it."""
        emitter, settings = self._engine.emitter, self._settings
        if not self.gate_waits and not gate.is_sampled(self._conversation, settings):
            return self._skip("sample_rate")
        has_room = recorder.has_room()
        if not has_room:  # The gate goes on unrecorded: a slow exporter must not change it.
            warn("backlog", _BACKLOG)
            self._skip("overloaded")
        self._start_ns = time.time_ns()
        span = emitter.start_span(self._context, self._start_ns) if has_room else None
        self._span = span or trace.INVALID_SPAN
        if not self.gate_waits and not self._span.is_recording():
            if self._is_traced():
                return self._skip("unsampled_trace")
            if not has_room or not emitter.has_audience(settings):
                if span:
                    warn("no audience", _NO_AUDIENCE, once=True)
                return False
        self._decider = self._engine.decider(settings)
        step = self._request.step
        self._pending = self._decider.ask(step, settings.timeout, urgent=self.gate_waits)
        if has_room:
            recorder.expect(self)
        return True

    def _is_traced(self) -> bool:
        """Whether a sampler has ruled. With no SDK, a span has no id, or its parent's."""
        own = self._span.get_span_context()
        parent = trace.get_current_span(self._context).get_span_context()
        return own.is_valid and not (own.span_id == parent.span_id and own.trace_flags.sampled)

    def _skip(self, reason: SkipReason) -> bool:
        self._engine.emitter.metrics.skip(reason)
        return False

    @property
    def emitter(self) -> Emitter:
        return self._engine.emitter

    @property
    def is_forced(self) -> bool:
        return self._outcome is Outcome.FORCED

    def wait(self) -> None:
        with Guard("gating"):
            self._pending.wait(self._decider.gate_seconds(self._pending))
            self._apply_gate()

    async def wait_async(self) -> None:
        with Guard("gating"):
            if await self._pending.wait_async(self._decider.gate_seconds(self._pending)):
                self._apply_gate()
            else:
                warn("loop", "the gate needs asyncio or trio, so it only observes here.", once=True)

    def _apply_gate(self) -> None:
        if self._pending.answer is None:
            if self._pending.met_loading:
                self._outcome = Outcome.LOADING
                return
            self.give_up()
        decision, forcing = self._decider.answer(self._pending).result, self._request.forcing
        if isinstance(decision, Decision) and forcing:
            can_force_none = forcing.allows_none and not scope.expects_a_call.get()
            outcome = gate.rule_on(
                self._request.step, decision, self._settings, can_force_none=can_force_none
            )
            if outcome is Outcome.FORCED:
                self.call = forcing.apply(decision.choice)
                self._forced_choice = decision.choice
            self._outcome = outcome

    def should_resend(self, error: Exception) -> bool:
        with Guard("reading a provider's error"):
            if self.is_forced and self._request.forcing and is_refusal(error):
                self.call = self._request.forcing.resend or self._original
                self._outcome = Outcome.REJECTED
                return True
        return False

    def read(self, item: Any) -> None:
        # Put back only after a clean read: half of a reply would misstate what was called.
        reply, self._reply = self._reply, None
        if reply is not None:
            with Guard(f"reading a {self._framework} reply"):
                self._point.read_reply(self._original, item, reply)
                self._reply = reply
            if reply.finished:
                self.finish()

    def finish(self) -> None:
        with Guard("finishing a chat call"):
            if self._open and self._reply:
                self._message = self._reply.message()
                self._learn()
        self.abandon()

    def _learn(self) -> None:
        refusals = self._engine.refusals
        if self._outcome is Outcome.REJECTED:
            refusals.refused(self._request)
        elif self.is_forced and self._message:
            if spell(self._forced_choice) in called_in(self._message):
                refusals.obeyed(self._request)
            else:
                refusals.ignored(self._request)

    def abandon(self) -> None:
        try:
            self._open.pop()  # Atomic, so exactly one of several threads or finalizers passes.
        except IndexError:
            return
        recorder.submit(self)

    def give_up(self) -> None:
        self._decider.expire(self._pending)

    def await_decision(self) -> None:
        self._decider.answer(self._pending)

    def record(self) -> None:
        result, end_ns = self._decider.answer(self._pending)
        if self._message is None and self._reply and self._reply.complete:
            self._message = self._reply.message()  # The host left at the last chunk that matters.
        error = result if isinstance(result, DecisionError) else None
        record = Record(
            step=self._request.step,
            settings=self._settings,
            framework=self._framework,
            chat_model=self._request.chat_model,
            conversation=self._conversation,
            arm=self._arm,
            blocked_by=self._blocker,
            model=self._decider.info,
            model_identity=self._decider.identity,
            decision=result if isinstance(result, Decision) else None,
            error=error,
            outcome=error.outcome if error else self._outcome,
            reply=self._message,
            chat_input_tokens=self._reply.input_tokens if self._reply else None,
            chat_output_tokens=self._reply.output_tokens if self._reply else None,
            start_ns=self._start_ns,
            end_ns=end_ns,
        )
        self._engine.emitter.emit(record, self._span, self._context)


_BACKLOG = (
    "decisions are being dropped, because the exporter or the model is too slow or no thread can "
    "be started. Use a BatchSpanProcessor, or lower RUNNERUP_SAMPLE_RATE."
)
_NO_AUDIENCE = (
    "no tracer provider is set up, so there is nowhere to record decisions. Start the program "
    "with `runnerup run`, or set RUNNERUP_LOG."
)
