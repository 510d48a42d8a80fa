"""What a mode works with: one intercepted call, and an attempt for each request sent for it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

from runnerup.formats.reply import Reply
from runnerup.rules.ruling import Grounds, OwnReply, rule_on
from runnerup.rules.writes import writes_among
from runnerup.runtime import scope
from runnerup.runtime.adapter import Call, ChatRequest, Method, PatchPoint, Shape
from runnerup.runtime.chat_models import ChatModel
from runnerup.runtime.delivery.results import END, Delivery, Follower, Observer, Sink
from runnerup.runtime.loop_guard import GuardedRun
from runnerup.runtime.recording.open_record import OpenRecord
from runnerup.selection import Decision, Message, Outcome, ToolCall, option_name
from runnerup.support.diagnostics import warn


@dataclass(slots=True)
class StreamCheck:
    """As `scope.call_owner`, it asks the SDK below to raise if its stream fails before any content.

    That is for a framework's method that reads the stream itself, out of our sight.
    """

    has_passed: bool = False


class Attempt:
    """One request to the chat model. Its error is kept, so that a mode can try another."""

    def __init__(self, point: PatchPoint, call: Call, *, is_forced: bool = False) -> None:
        self.error: Exception | None = None
        self.delivery: Delivery | None = None
        self.reply = Reply()
        """What `look_ahead` has read."""
        self.follower: Follower | None = None
        self._point = point
        self._call = call
        self._is_forced = is_forced
        self._has_started = self._has_ended = False

    async def send(self, original: Method, owner: object = True) -> Attempt:
        flag = self._point.claims
        try:
            with scope.set_flag(flag, owner) if flag else nullcontext():
                result = self._point.invoke(original, self._call)
                if self._point.shape is Shape.COROUTINE:
                    result = await result
                elif self._point.shape is Shape.ASYNC_CONTEXT:
                    result = result, await result.__aenter__()
        except Exception as error:
            self.error = error
        else:
            self.delivery = self._point.delivery(result)
            self.delivery.owner = owner
        return self

    async def look_ahead(self, until: Callable[[Reply], bool]) -> None:
        """Read the first chunk, and on until told. The application will still get them all."""
        delivery, point = self.delivery, self._point
        while delivery and delivery.can_peek and not (self._has_ended or self.error):
            if self._has_started and until(self.reply):
                return
            self._has_started = True
            try:
                item = await delivery.peek_async() if point.is_async else delivery.peek()
            except Exception as error:
                self.error = error
                return
            if item is not END:
                point.read_reply(self._call, item, self.reply)
            self._has_ended = item is END or self.reply.finished

    @property
    def message(self) -> Message | None:
        """The whole reply, if it was read to its end."""
        return self.reply.message() if self._has_ended and not self.error else None

    @property
    def is_empty(self) -> bool:
        return self._has_ended and not self.reply.has_content

    @property
    def is_unusable(self) -> bool:
        """All of the reply has been read, and it is empty or did not end normally."""
        is_all_read = self._has_started and not (self.delivery and self.delivery.is_stream)
        return (is_all_read or self._has_ended) and not (
            self.reply.has_content and self.reply.ended_normally
        )

    async def discard(self) -> None:
        delivery, self.delivery, self.error = self.delivery, None, None
        with suppress(Exception):  # Nobody needs a stream that fails to close.
            if delivery and self._point.is_async:
                await delivery.discard_async()
            elif delivery:
                delivery.discard()

    def hand_over(self, sink: Sink) -> Any:
        """The application's result, or the error that its call raised."""
        if self.delivery is None:
            sink.abandon()
            error, self.error = self.error, None
            raise error or AssertionError("a discarded attempt")
        self.error = None  # A stream raises it again by itself, and its frames hold the stream.
        fixer = self._point.finish_reason_fixer if self._is_forced else None
        return self.delivery.hand_over(Observer(sink, fixer and fixer(), self.follower))


@dataclass(slots=True)
class Exchange:
    """A call on which a mode may act. Only the caller's thread or task uses it."""

    point: PatchPoint
    original: Method
    call: Call
    request: ChatRequest
    record: OpenRecord
    run: GuardedRun
    chat_model: ChatModel
    attempts: list[Attempt] = field(default_factory=list)

    async def send(self, call: Call, *, is_forced: bool = False, owner: object = True) -> Attempt:
        attempt = Attempt(self.point, call, is_forced=is_forced)
        attempt.reply = self.request.new_reply()
        self.attempts.append(attempt)
        return await attempt.send(self.original, owner)

    async def discard(self, attempt: Attempt) -> None:
        self.record.discarded = attempt.reply
        await attempt.discard()

    def grounds(self, *, allows_no_tool: bool = True, can_enforce: bool = True) -> Grounds:
        plan = self.record.plan
        needs_a_call = self.request.may_need_a_call or scope.expects_a_call.get()
        return Grounds(
            plan.settings,
            plan.blocked_by,
            writes=writes_among(plan.step.tools),
            already_called=self.run.spent_tools(),
            allows_no_tool=allows_no_tool and not needs_a_call,
            can_enforce=can_enforce,
            offered=[tool.name for tool in plan.step.tools],
        )

    def will_enforce(self, pick: Decision, grounds: Grounds, own: OwnReply | None = None) -> bool:
        """Make the final ruling. A force counts from here on; otherwise the record says why not."""
        with self.run.lock:
            grounds = grounds._replace(already_called=self.run.spent_tools())
            outcome = rule_on(grounds, option_name(pick.choice), pick.confidence, own)
            if outcome is not Outcome.FORCED:
                self.record.set_outcome(outcome)
            elif pick.choice:
                self.run.count_force(pick.choice)
        return outcome is Outcome.FORCED

    def settle_force(self, tool: str | None, *, took_effect: bool) -> None:
        """The call is noted at once, since the application may stop reading the reply there."""
        if tool and took_effect:
            self.run.note(Message("assistant", tool_calls=(ToolCall(tool),)))
        elif tool:
            self.run.count_force(tool, -1)

    async def decision(self) -> Decision | None:
        """Wait for it. Where there is none, the record says why."""
        decider, pending = self.record.decider, self.record.pending
        if not self.point.is_async:
            pending.wait(decider.gate_seconds(pending))
        elif not await pending.wait_async(decider.gate_seconds(pending)):
            warn("loop", "the gate needs asyncio or trio, so it only observes here.", once=True)
            return None
        if pending.answer is None:
            if pending.met_loading:
                self.record.outcome = Outcome.LOADING
                return None
            decider.expire(pending)
        result = decider.answer(pending).result
        return result if isinstance(result, Decision) else None
