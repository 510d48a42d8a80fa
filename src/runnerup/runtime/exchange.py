"""What a mode works with: one intercepted call, and an attempt for each request sent for it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from runnerup import gate
from runnerup.diagnostics import warn
from runnerup.runtime import scope
from runnerup.runtime.adapter import Call, ChatRequest, Method, PatchPoint, Shape
from runnerup.runtime.delivery.results import END, Delivery, Observer, Sink
from runnerup.runtime.engine import Engine
from runnerup.runtime.recording.open_record import OpenRecord
from runnerup.selection import Decision, Outcome


class Attempt:
    """One request to the chat model. Its error is kept, so that a mode can try another."""

    def __init__(self, point: PatchPoint, *, is_forced: bool = False) -> None:
        self.error: Exception | None = None
        self.delivery: Delivery | None = None
        self._point = point
        self._is_forced = is_forced

    async def send(self, original: Method, call: Call) -> Attempt:
        try:
            with scope.set_flag(scope.owned):
                result = self._point.invoke(original, call)
                if self._point.shape is Shape.COROUTINE:
                    result = await result
                elif self._point.shape is Shape.ASYNC_CONTEXT:
                    result = result, await result.__aenter__()
        except Exception as error:
            self.error = error
        else:
            self.delivery = self._point.delivery(result)
        return self

    async def peek(self) -> Any:
        """The next result or chunk, which the application will still get; `END` if none."""
        if self.delivery is None or self.error:
            return END
        try:
            return (
                await self.delivery.peek_async() if self._point.is_async else self.delivery.peek()
            )
        except Exception as error:
            self.error = error
            return END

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
        fixer = self._point.finish_reason_fixer if self._is_forced else None
        return self.delivery.hand_over(Observer(sink, fixer and fixer()))


@dataclass(slots=True)
class Exchange:
    """A call on which a mode may act. Only the caller's thread or task uses it."""

    engine: Engine
    point: PatchPoint
    original: Method
    call: Call
    request: ChatRequest
    record: OpenRecord
    attempts: list[Attempt] = field(default_factory=list)

    async def send(self, call: Call, *, is_forced: bool = False) -> Attempt:
        self.attempts.append(Attempt(self.point, is_forced=is_forced))
        return await self.attempts[-1].send(self.original, call)

    async def pick_to_enforce(self) -> Decision | None:
        """Wait for the decision. Where it is not to be enforced, the record says why."""
        decision, plan, forcing = await self._decision(), self.record.plan, self.request.forcing
        if decision is None or forcing is None:
            return None
        can_force_none = forcing.allows_none and not scope.expects_a_call.get()
        outcome = gate.rule_on(plan.step, decision, plan.settings, can_force_none=can_force_none)
        if outcome is Outcome.FORCED:
            return decision
        self.record.outcome = outcome
        return None

    async def _decision(self) -> Decision | None:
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
