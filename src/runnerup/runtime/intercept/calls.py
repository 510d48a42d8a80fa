"""One intercepted call: plan it, open its record, and let the mode send it."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from opentelemetry import context, trace

from runnerup.formats.reply import Reply
from runnerup.rules.plan import Plan
from runnerup.runtime import scope
from runnerup.runtime.adapter import Call, ChatRequest, Method, PatchPoint
from runnerup.runtime.delivery.results import Sink
from runnerup.runtime.engine import Engine
from runnerup.runtime.errors import BrokenReply
from runnerup.runtime.exchange import Attempt, Exchange, StreamCheck
from runnerup.runtime.handoffs import with_handoffs_as_options
from runnerup.runtime.intercept.chat_call import ChatCall
from runnerup.runtime.intercept.reviewing import ReviewingSink
from runnerup.runtime.loop_guard import GuardedRun
from runnerup.runtime.modes import strategy_for
from runnerup.runtime.planning import plan_for
from runnerup.runtime.recording.open_record import OpenRecord, ReadReply
from runnerup.runtime.reply_tools import as_free_choice
from runnerup.selection import Arm, Message, Outcome, Point
from runnerup.settings import Settings
from runnerup.support.diagnostics import Guard
from runnerup.telemetry import names

Sending = Coroutine[Any, Any, tuple[Attempt, Sink]]

_FOLLOWING = Guard("reading an unrecorded reply")


class _Unrecorded:
    """The sink of a call that gets no decision. It is still ours, so layers below pass it on."""

    def read(self, item: Any) -> None: ...

    def finish(self) -> None: ...

    def abandon(self) -> None: ...


class _Followed:
    """The sink of a call that is not recorded, but from which a later request may continue."""

    def __init__(
        self, read_reply: ReadReply, reply: Reply, note: Callable[[Message], None]
    ) -> None:
        self._read_reply = read_reply
        self._reply = reply
        self._note: Callable[[Message], None] | None = note

    def read(self, item: Any) -> None:
        with _FOLLOWING:
            self._read_reply(item, self._reply)
        if self._reply.finished:
            self.finish()

    def finish(self) -> None:
        note, self._note = self._note, None
        with _FOLLOWING:
            if note and (message := self._reply.message()):
                note(message)

    def abandon(self) -> None:
        if self._reply.complete:
            self.finish()


async def send_from_outermost_layer(
    engine: Engine, framework: str, point: PatchPoint, original: Method, call: Call
) -> tuple[Attempt, Sink]:
    """The attempt that the application is to get, and who is told what it receives."""
    record = exchange = None
    with Guard(f"reading a {framework} call"):
        if point.prepare:
            call.prepared = await point.prepare(call)
        record, exchange = _begin(engine, framework, point, original, call)
    try:
        attempt = await (
            _follow_mode(exchange) if exchange else Attempt(point, call).send(original)
        )
    except BaseException:
        if record:
            record.abandon()
        raise
    return attempt, record or _Unrecorded()


async def send_from_sdk_for_framework(
    outer: Exchange, point: PatchPoint, original: Method, call: Call
) -> tuple[Attempt, Sink]:
    """In an SDK, carry out the mode for the framework above, which records the call."""
    exchange = None
    with Guard("reading an SDK's call"):
        request, step = _read(point, call, outer.record.plan.settings), outer.record.plan.step
        if request and outer.request.own_names:
            _use_own_names(request, outer.request.own_names)
        if request and outer.request.read_choice:
            request = with_handoffs_as_options(request, outer.record.plan.settings)
        ours = {tool.name for tool in step.tools}
        on_wire = {tool.name for tool in request.step.tools} if request else set()
        # Else it is another call, such as a guardrail's.
        if request and not request.is_fixed and ours <= on_wire:
            # The framework adds the tools by which its agent gives a typed answer.
            request.may_need_a_call = outer.request.may_need_a_call or on_wire != ours
            request.reply_tools |= on_wire - ours
            if request.forcing and request.step.tool_required:
                request.forcing = replace(request.forcing, allows_none=False)
            outer.record.set_outcome(Outcome.OBSERVED)
            exchange = replace(
                outer, point=point, original=original, call=call, request=request, attempts=[]
            )
    attempt = await (_follow_mode(exchange) if exchange else Attempt(point, call).send(original))
    return attempt, _Unrecorded()


async def send_from_sdk_checking_stream(
    check: StreamCheck, point: PatchPoint, original: Method, call: Call
) -> tuple[Attempt, Sink]:
    """In an SDK, for a framework above whose own streams cannot be read ahead."""
    attempt = await Attempt(point, call).send(original)
    if not (attempt.delivery and attempt.delivery.is_stream):
        return attempt, _Unrecorded()
    with Guard("reading ahead in a forced stream"):
        await attempt.look_ahead(until=lambda reply: reply.has_content)
    check.has_passed = not (attempt.error or attempt.is_empty)
    if not check.has_passed:
        error = attempt.error or BrokenReply()
        await attempt.discard()
        attempt.error = error
    return attempt, _Unrecorded()


def _use_own_names(request: ChatRequest, own_names: Mapping[str, str]) -> None:
    """Make an SDK's request speak of the tools as the framework above it does."""
    sent_as = {own_names[t.name]: t.name for t in request.step.tools if t.name in own_names}
    tools = (replace(t, name=own_names.get(t.name, t.name)) for t in request.step.tools)
    request.step, request.own_names = replace(request.step, tools=tuple(tools)), own_names
    if forcing := request.forcing:
        apply = forcing.apply
        request.forcing = replace(forcing, apply=lambda name: apply(sent_as.get(name or "", name)))


def _read(point: PatchPoint, call: Call, settings: Settings) -> ChatRequest | None:
    request = point.read_request(call)
    is_chat_call = request and request.place.point == Point.TOOL
    if request and is_chat_call and request.step.tool_required and settings.gate_required:
        return as_free_choice(request)
    return request


def _begin(
    engine: Engine, framework: str, point: PatchPoint, original: Method, call: Call
) -> tuple[Sink | None, Exchange | None]:
    """Who is to read the reply, and the exchange, if the mode may act on it."""
    current = context.get_current()
    if scope.is_suppressed(current):
        return None, None
    settings = scope.in_force(engine.settings)
    request = _read(point, call, settings)
    session = current.get(names.SESSION_ID) or (request and request.thread_id)
    conversation = engine.continuity.resume(request, session) if request else ""
    if request is None:
        engine.emitter.metrics.skip("fixed_choice")
        return None, None
    parent = trace.set_span_in_context(request.parent, current) if request.parent else current
    read_reply = partial(point.read_reply, call)
    chat = ChatCall(engine, settings, framework, request, session, conversation, parent, read_reply)
    sink, exchange = _begin_selection(chat, point, original, call)
    if settings.reviewer and request.place.point == Point.TOOL:
        sink = ReviewingSink(chat, settings.reviewer, sink or _Unrecorded())
    return sink, exchange


def _begin_selection(
    chat: ChatCall, point: PatchPoint, original: Method, call: Call
) -> tuple[Sink | None, Exchange | None]:
    engine, settings, framework, request, session, conversation, parent, read_reply = chat
    is_chat_call = request.place.point == Point.TOOL
    if is_chat_call:
        request = with_handoffs_as_options(request, settings)
    if request.is_fixed or len(request.step.options) < 2:
        engine.emitter.metrics.skip("fixed_choice")
        return None, None
    if settings.never_force and (is_chat_call or request.reroute):
        engine.never_force.see(settings.never_force, request.step.tools)
    make_plan = partial(_plan, engine, settings, framework, point, request, conversation)
    reply = request.new_reply()
    record = OpenRecord(engine, make_plan, parent, read_reply, reply)

    def follow(message: Message) -> None:
        engine.continuity.note(request, conversation, message, reply.id)

    record.on_reply.append(follow)
    is_recorded = record.start(request.step, settings)
    if not settings.gating or record.plan.arm is not Arm.GATED:
        if is_recorded:
            return record, None
        return _Followed(read_reply, reply, follow) if request.server_history else None, None

    chat_model = engine.chat_models.of(request)
    run = GuardedRun(engine.loop_guard, request.step, session, request.run_id)

    def remember(reply: Message) -> None:
        if is_chat_call:
            chat_model.answered()
        # A router asks once, and its route gives the answer in words that ends a run.
        run.note(reply if is_chat_call else Message("assistant"))

    record.on_reply.append(remember)  # Even if it is not recorded, since it may end the run.
    exchange = Exchange(point, original, call, request, record, run, chat_model)
    return record, exchange if record.plan.may_act else None


def _plan(
    engine: Engine,
    settings: Settings,
    framework: str,
    point: PatchPoint,
    request: ChatRequest,
    conversation: str,
) -> Plan:
    chat_model = engine.chat_models.of(request)
    return plan_for(
        request.step,
        settings,
        framework=framework,
        chat_model=request.chat_model,
        conversation=conversation,
        place=request.place,
        forcible=_is_redone_below(settings.mode, point, request)
        or strategy_for(settings.mode, request).can_act(request, chat_model, settings),
    )


def _is_redone_below(mode: str, point: PatchPoint, request: ChatRequest) -> bool:
    return strategy_for(mode, request).discards_replies and not point.sends_request


async def _follow_mode(exchange: Exchange) -> Attempt:
    settings, request = exchange.record.plan.settings, exchange.request
    if _is_redone_below(settings.mode, exchange.point, request):
        exchange.record.set_outcome(Outcome.BLOCKED)  # Unless an SDK that we know takes over.
        return await exchange.send(exchange.call, owner=exchange)
    strategy = strategy_for(settings.mode, request)
    try:
        with Guard("gating"):
            if strategy.can_act(request, exchange.chat_model, settings):
                return await strategy.run(exchange)
            exchange.record.set_outcome(Outcome.BLOCKED)
    except BaseException as error:
        for attempt in () if isinstance(error, GeneratorExit) else exchange.attempts:
            await attempt.discard()
        raise
    for attempt in exchange.attempts:  # After a bug of ours, no request is sent twice.
        if attempt.delivery or attempt.error:
            return attempt
    return await exchange.send(exchange.call)
