"""Gate and force: wait for the decision, and send the request with a confident pick forced."""

from runnerup.runtime.exchange import Attempt, Exchange
from runnerup.runtime.refusals import is_refusal
from runnerup.selection import Message, Outcome, option_name
from runnerup.telemetry.record import called_in


async def gate(exchange: Exchange) -> Attempt:
    request, record, refusals = exchange.request, exchange.record, exchange.engine.refusals
    pick = await exchange.pick_to_enforce()
    if pick is None or request.forcing is None:
        return await exchange.send(exchange.call)

    def note_obedience(reply: Message) -> None:
        if option_name(pick.choice) in called_in(reply):
            refusals.obeyed(request)
        else:
            refusals.ignored(request)

    call = request.forcing.apply(pick.choice)
    record.outcome, record.on_reply = Outcome.FORCED, note_obedience
    forced = await exchange.send(call, is_forced=True)
    await forced.peek()  # A lazy stream sends its request, and so is refused, only now.
    if not (forced.error and is_refusal(forced.error)):
        return forced
    await forced.discard()
    record.outcome, record.on_reply = Outcome.REJECTED, lambda _: refusals.refused(request)
    return await exchange.send(request.forcing.resend or exchange.call)
