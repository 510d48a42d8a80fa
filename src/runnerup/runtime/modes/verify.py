"""Verify: send the request at once, and again only if the reply contradicts a confident pick."""

from functools import partial

from runnerup.rules.ruling import OwnReply, rule_on
from runnerup.runtime.adapter import ChatRequest
from runnerup.runtime.chat_models import ChatModel
from runnerup.runtime.errors import is_refusal, may_be_a_refusal
from runnerup.runtime.exchange import Attempt, Exchange
from runnerup.selection import Message, Outcome, option_name
from runnerup.settings import Settings
from runnerup.telemetry.record import called_in


def can_verify(request: ChatRequest, chat_model: ChatModel, settings: Settings) -> bool:
    return (
        _can_force(request, chat_model, is_tool=True)
        or (settings.force_no_tool and _can_force(request, chat_model, is_tool=False))
        or _can_ask_again(request, chat_model)
    )


def _can_force(request: ChatRequest, chat_model: ChatModel, *, is_tool: bool) -> bool:
    forcing = request.forcing
    allows = forcing is not None and (forcing.allows_tool if is_tool else forcing.allows_none)
    return allows and chat_model.may_be_forced


def _can_ask_again(request: ChatRequest, chat_model: ChatModel) -> bool:
    can_differ = request.forcing is not None and request.temperature != 0
    return can_differ and chat_model.is_worth_asking_again


async def verify(exchange: Exchange) -> Attempt:
    record, request, chat_model = exchange.record, exchange.request, exchange.chat_model
    first = await exchange.send(exchange.call)
    await first.look_ahead(until=lambda _: True)  # A lazy stream sends its request only now.
    if first.error or (pick := await exchange.decision()) is None:
        return first

    is_forced = _can_force(request, chat_model, is_tool=pick.choice is not None)
    grounds = exchange.grounds(can_enforce=is_forced or _can_ask_again(request, chat_model))
    rule = partial(rule_on, grounds, option_name(pick.choice), pick.confidence)
    if (outcome := rule()) is not Outcome.FORCED:
        # No reply could be replaced, so none is held back. It may yet confirm the pick.
        record.set_outcome(outcome)
        record.on_reply.append(lambda reply: record.set_outcome(rule(OwnReply(called_in(reply)))))
        return first

    # Another call may follow text or a call, so only the pick itself settles the matter early.
    await first.look_ahead(until=lambda reply: pick.choice in reply.names_so_far)
    own_reply = first.message
    called = called_in(own_reply) if own_reply else first.reply.names_so_far
    own = OwnReply(called, ended_normally=own_reply is not None and first.reply.ended_normally)
    if exchange.will_enforce(pick, grounds, own) and own_reply:
        return await _redo(exchange, first, own_reply, pick.choice, is_forced)
    return first


async def _redo(
    exchange: Exchange, first: Attempt, own_reply: Message, choice: str | None, is_forced: bool
) -> Attempt:
    record, chat_model, forcing = exchange.record, exchange.chat_model, exchange.request.forcing
    assert forcing
    call = forcing.apply(choice) if is_forced else forcing.resend or exchange.call
    # As it stands if the application cancels its call during the second request.
    record.outcome, record.first_reply, record.discarded = Outcome.REJECTED, own_reply, first.reply
    second = await exchange.send(exchange.point.without_retries(call), is_forced=is_forced)
    await second.look_ahead(until=lambda _: False)  # It could still fail at its last chunk.
    reply = second.message if second.reply.ended_normally and not second.is_empty else None
    helped = reply is not None and _obeys(reply, choice)

    if second.error and not may_be_a_refusal(second.error):
        chat_model.was_rate_limited()
    elif not is_forced:
        chat_model.asked_again(helped=helped)
    elif helped:
        chat_model.obeyed()
    elif second.error and is_refusal(second.error):
        chat_model.refused()
    elif reply and not _obeys(reply, choice):
        chat_model.ignored()
    else:
        chat_model.failed()

    await exchange.discard(first if helped else second)
    record.outcome = Outcome.REDONE if helped else Outcome.REJECTED
    record.first_reply = own_reply if helped else None
    exchange.settle_force(choice, took_effect=helped)
    return second if helped else first


def _obeys(reply: Message, choice: str | None) -> bool:
    return option_name(choice) in called_in(reply)
