"""Gate and force: wait for the decision, and send the request with a confident pick forced."""

from functools import partial

from runnerup.runtime.adapter import ChatRequest
from runnerup.runtime.chat_models import ChatModel
from runnerup.runtime.delivery.results import Delivery, Entered
from runnerup.runtime.errors import is_refusal, may_be_a_refusal
from runnerup.runtime.exchange import Attempt, Exchange, StreamCheck
from runnerup.runtime.modes.forced_reply import ForcedReply
from runnerup.selection import Outcome
from runnerup.settings import Settings


def can_gate(request: ChatRequest, chat_model: ChatModel, settings: Settings) -> bool:
    return bool(request.forcing and request.forcing.allows_tool and chat_model.may_be_forced)


async def gate(exchange: Exchange) -> Attempt:
    record, chat_model, forcing = exchange.record, exchange.chat_model, exchange.request.forcing
    assert forcing
    pick = await exchange.decision()
    if not (
        pick and exchange.will_enforce(pick, exchange.grounds(allows_no_tool=forcing.allows_none))
    ):
        return await exchange.send(exchange.call)

    call = forcing.apply(pick.choice)
    record.outcome, check = Outcome.FORCED, StreamCheck()
    framework_reads_stream = exchange.point.delivery in (Delivery, Entered)
    forced = await exchange.send(
        call, is_forced=True, owner=check if framework_reads_stream else True
    )
    # Until there is content, the application has lost nothing, and the original can still be sent.
    await forced.look_ahead(until=lambda reply: reply.has_content)
    has_failed = may_be_a_refusal(forced.error) if forced.error else forced.is_unusable
    if check.has_passed or not has_failed:
        read_reply = partial(exchange.point.read_reply, call)
        forced.follower = ForcedReply(
            chat_model, pick.choice, exchange.request.new_reply(), read_reply
        )
        if has_failed:
            forced.follower.fail()
        exchange.settle_force(pick.choice, took_effect=not forced.error)
        return forced

    # Only an original that works shows that the force was at fault.
    if forced.error and is_refusal(forced.error):
        record.on_reply.append(lambda _: chat_model.refused())
    else:
        chat_model.may_be_down()
        record.on_reply.append(lambda _: chat_model.failed())
    record.outcome = Outcome.REJECTED
    exchange.settle_force(pick.choice, took_effect=False)
    await exchange.discard(forced)
    return await exchange.send(forcing.resend or exchange.call)
