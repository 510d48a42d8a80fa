"""Finds the writes in the reply that the application receives, and has each one reviewed."""

from __future__ import annotations

from typing import Any

from opentelemetry import trace

from runnerup.rules.holding import is_reviewed, is_same, reviewed_calls, was_last_held
from runnerup.rules.plan import arm_in_rollout, is_sampled
from runnerup.runtime.delivery.results import Sink
from runnerup.runtime.holder import Holder
from runnerup.runtime.holds import Hold, Origin
from runnerup.runtime.intercept.chat_call import ChatCall
from runnerup.runtime.recording.open_review import OpenReview
from runnerup.selection import Arm, Message, Step, ToolCall, Write
from runnerup.settings.model_kinds import ModelSpec
from runnerup.support.diagnostics import Guard, warn
from runnerup.telemetry.review_record import ReviewPlan

_REVIEWING = Guard("looking for writes in a reply")
_CANNOT_HOLD = (
    "RUNNERUP_REVIEW=hold only observes these calls through {}. A write can be held only where "
    "LangChain, LlamaIndex, the OpenAI Agents SDK or Pydantic AI runs the tool by its call's id."
)

holders: dict[str, Holder] = {}
"""Those whose framework has been patched, by its name."""


class ReviewingSink:
    """Stands in front of the call's own sink, so it never sees a reply that was discarded."""

    def __init__(self, call: ChatCall, model: ModelSpec, inner: Sink) -> None:
        self._model = model
        self._call = call
        self._inner = inner
        self._reply = call.request.new_reply()
        # Read now: under OpenInference's LlamaIndex instrumentor it changes once that span ends.
        parent = trace.NonRecordingSpan(trace.get_current_span(call.parent).get_span_context())
        self._context = trace.set_span_in_context(parent, call.parent)
        self._holder = holders.get(call.framework) if call.settings.holding else None
        self._invocation = self._holder and self._holder.invocation()
        self._origin: Origin | None = None
        self._calls_seen = 0
        self._is_readable = True

    def read(self, item: Any) -> None:
        self._inner.read(item)
        if self._is_readable:
            self._is_readable = False  # Half of a reply would misstate what was called.
            with _REVIEWING:
                self._call.read_reply(item, self._reply)
                self._is_readable = True
            # The application may stop reading here, and run its tools.
            if self._reply.complete or self._reply.finished:
                self._review_new_calls()

    def finish(self) -> None:
        self._inner.finish()
        self._review_new_calls()

    def abandon(self) -> None:
        self._inner.abandon()  # Nothing starts here, since the garbage collector may be calling.

    def _review_new_calls(self) -> None:
        with _REVIEWING:
            if self._is_readable and (reply := self._reply.message()):
                seen, self._calls_seen = self._calls_seen, len(reply.tool_calls)
                for position in reviewed_calls(self._call.request.step, reply, self._call.settings):
                    if position >= seen:
                        self._review(reply, position)

    def _review(self, reply: Message, position: int) -> None:
        call, settings = self._call, self._call.settings
        history = call.request.server_history
        is_partial = bool(history and history.continues)
        write = Write.of(call.request.step, reply, position, lacks_history=is_partial)
        arm = arm_in_rollout(call.conversation, settings) if settings.holding else None
        hold = self._hold_for(write, reply, arm) if arm else None
        gated = hold if arm is Arm.GATED else None
        if gated or is_sampled(call.conversation, settings):
            plan = ReviewPlan(write, settings, call.framework, call.conversation, arm)
            OpenReview(call.engine, plan, self._context, gated).start(self._model)
        if hold:  # Also in the control group, so that its tool takes no other write for its own.
            call.engine.holds.add(hold)

    def _hold_for(self, write: Write, reply: Message, arm: Arm) -> Hold | None:
        if not (self._holder and write.call.id):
            if arm is Arm.GATED:
                framework = self._call.framework
                warn(f"cannot hold {framework}", _CANNOT_HOLD.format(framework), once=True)
            return None
        step = write.step
        origin = self._origin = self._origin or Origin(
            history=hash(step.messages),
            invocation=self._invocation,
            tools_called=frozenset(),
            held_in_turn=self._held_in_turn(step),
        )
        offered = {tool.name for tool in step.tools}
        origin.tools_called = frozenset(call.name for call in reply.tool_calls) & offered
        was_held = was_last_held(write.call, step.messages) or any(
            is_same(write.call, held) for held in origin.held_in_turn
        )
        return Hold(write.call, origin, self._call.settings.review_threshold, was_held)

    def _held_in_turn(self, step: Step) -> list[ToolCall]:
        """A read is never held, so a page that it found cannot use up the turn's holds."""
        reads = {tool.name for tool in step.tools if not is_reviewed(tool, self._call.settings)}
        held = self._call.engine.holds.held_in_turn(step)
        return [call for call in held if call.name not in reads]
