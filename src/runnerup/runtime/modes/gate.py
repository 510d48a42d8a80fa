"""Gate and force: wait for the decision, and send the request with a confident pick forced."""

from runnerup.runtime.adapter import ChatRequest, Shape
from runnerup.runtime.chat_models import ChatModel
from runnerup.runtime.errors import is_refusal, may_be_a_refusal
from runnerup.runtime.exchange import PEEK_FOR_ME, Attempt, Exchange
from runnerup.selection import Message, Outcome, option_name
from runnerup.settings import Settings
from runnerup.telemetry.record import called_in


def can_gate(request: ChatRequest, chat_model: ChatModel, settings: Settings) -> bool:
    return bool(request.forcing and request.forcing.allows_tool and chat_model.takes_a_force)


async def gate(exchange: Exchange) -> Attempt:
    record, chat_model, forcing = exchange.record, exchange.chat_model, exchange.request.forcing
    assert forcing
    pick = await exchange.pick_to_enforce(can_force_none=forcing.allows_none)
    if pick is None:
        return await exchange.send(exchange.call)

    def note_obedience(reply: Message) -> None:
        if option_name(pick.choice) in called_in(reply):
            chat_model.obeyed()
        else:
            chat_model.ignored()

    call = forcing.apply(pick.choice)
    record.outcome, record.forced = Outcome.FORCED, pick.choice
    is_opaque = exchange.point.shape is Shape.ASYNC_CONTEXT
    forced = await exchange.send(call, is_forced=True, owner=PEEK_FOR_ME if is_opaque else True)
    # Until there is content, the application has lost nothing, and the original can still be sent.
    await forced.look_ahead(until=lambda reply: reply.has_content)
    if not (may_be_a_refusal(forced.error) if forced.error else forced.is_empty):
        record.on_reply.append(note_obedience)
        return forced

    # Only an original that works shows that the force was at fault.
    if forced.error and is_refusal(forced.error):
        record.on_reply.append(lambda _: chat_model.refused())
    else:
        chat_model.may_be_down = True
        record.on_reply.append(lambda _: chat_model.failed())
    record.outcome, record.forced = Outcome.REJECTED, None
    await exchange.discard(forced)
    return await exchange.send(forcing.resend or exchange.call)
