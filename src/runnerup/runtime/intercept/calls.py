"""One intercepted call: plan it, open its record, and let the mode send it."""

from __future__ import annotations

from collections.abc import Coroutine
from functools import partial
from typing import Any

from opentelemetry import context, trace

from runnerup import gate
from runnerup.diagnostics import Guard
from runnerup.runtime import scope
from runnerup.runtime.adapter import Call, Method, PatchPoint
from runnerup.runtime.delivery.results import Sink
from runnerup.runtime.engine import Engine, check_unfitted
from runnerup.runtime.exchange import Attempt, Exchange
from runnerup.runtime.modes import STRATEGIES
from runnerup.runtime.recording.open_record import OpenRecord
from runnerup.telemetry import names

Sending = Coroutine[Any, Any, tuple[Attempt, Sink]]


class _Unrecorded:
    """The sink of a call that gets no decision. It is still ours, so layers below pass it on."""

    def read(self, item: Any) -> None: ...

    def finish(self) -> None: ...

    def abandon(self) -> None: ...


async def send(
    engine: Engine, framework: str, point: PatchPoint, original: Method, call: Call
) -> tuple[Attempt, Sink]:
    """The attempt that the application is to get, and who is told what it receives."""
    exchange = None
    with Guard(f"reading a {framework} call"):
        if point.prepare:
            call.prepared = await point.prepare(call)
        exchange = _begin(engine, framework, point, original, call)
    if exchange is None:
        return await Attempt(point).send(original, call), _Unrecorded()
    try:
        return await _follow_mode(exchange), exchange.record
    except BaseException:
        exchange.record.abandon()
        raise


def _begin(
    engine: Engine, framework: str, point: PatchPoint, original: Method, call: Call
) -> Exchange | None:
    current = context.get_current()
    if scope.is_suppressed(current):
        return None
    request = point.read_request(call)
    if request is None or len(request.step.options) < 2:
        engine.emitter.metrics.skip("fixed_choice")
        return None
    settings = scope.in_force(engine.settings)
    plan = gate.plan_for(
        request.step,
        settings,
        framework=framework,
        chat_model=request.chat_model,
        session=current.get(names.SESSION_ID) or request.thread_id,
        forcible=request.forcing is not None and engine.refusals.allows(request),
        unfitted=check_unfitted(settings, request.step.tools),
    )
    parent = trace.set_span_in_context(request.parent, current) if request.parent else current
    record = OpenRecord(engine, plan, parent, partial(point.read_reply, call))
    return Exchange(engine, point, original, call, request, record) if record.start() else None


async def _follow_mode(exchange: Exchange) -> Attempt:
    plan = exchange.record.plan
    if plan.may_act:
        with Guard("gating"):
            return await STRATEGIES[plan.settings.mode](exchange)
        for attempt in exchange.attempts:  # After a bug of ours, no request is sent twice.
            if attempt.delivery or attempt.error:
                return attempt
    return await exchange.send(exchange.call)
