"""One reply in a conversation that was saved whole, in OpenAI's or Anthropic's format."""

from __future__ import annotations

from runnerup.formats.messages import instructions_of
from runnerup.records.traces.conventions import payloads
from runnerup.records.traces.conventions.calls import ChatCall, Skip, chat_call, offer_of
from runnerup.records.traces.spans import Span

REQUEST, REPLY = "runnerup.conversation.request", "runnerup.conversation.reply"


def read_call(span: Span) -> ChatCall | Skip | None:
    if (request := span.attributes.get(REQUEST)) is None:
        return None
    messages = [*instructions_of(request.get("system")), *payloads.read_each(request["messages"])]
    if not any(message.content for message in messages):
        return Skip.NOTHING_SAID
    return chat_call(
        messages,
        offer_of(payloads.tools_in(request)),
        payloads.read_reply(span.attributes[REPLY]),
        request.get("model"),
        request,
    )
