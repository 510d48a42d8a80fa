"""A router's pick needs no arguments, so it is enforced without any request to the chat model."""

from runnerup.rules.ruling import OwnReply
from runnerup.runtime.adapter import ChatRequest
from runnerup.runtime.chat_models import ChatModel
from runnerup.runtime.exchange import Attempt, Exchange
from runnerup.selection import Outcome
from runnerup.settings import Settings
from runnerup.telemetry.record import called_in


def can_reroute(request: ChatRequest, chat_model: ChatModel, settings: Settings) -> bool:
    return request.reroute is not None


async def skip_chat_call(exchange: Exchange) -> Attempt:
    pick = await exchange.decision()
    if not (pick and exchange.will_enforce(pick, exchange.grounds())):
        return await exchange.send(exchange.call)
    rerouted = _rerouted(exchange, pick.choice, None)
    exchange.record.outcome = Outcome.FORCED
    return rerouted


async def replace_selection(exchange: Exchange) -> Attempt:
    first = await exchange.send(exchange.call)
    await first.look_ahead(until=lambda _: False)
    if not (first.delivery and (own := first.message) and (pick := await exchange.decision())):
        return first
    if not exchange.will_enforce(pick, exchange.grounds(), OwnReply(called_in(own))):
        return first
    rerouted = _rerouted(exchange, pick.choice, first.delivery.result)
    exchange.record.outcome, exchange.record.first_reply = Outcome.REDONE, own
    return rerouted


def _rerouted(exchange: Exchange, route: str | None, own_result: object) -> Attempt:
    assert route and exchange.request.reroute
    attempt = Attempt(exchange.point, exchange.call)
    attempt.delivery = exchange.point.delivery(exchange.request.reroute(route, own_result))
    return attempt
