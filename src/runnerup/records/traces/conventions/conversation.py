"""One reply in a conversation that was saved whole, in OpenAI's or Anthropic's format."""

from __future__ import annotations

from runnerup.formats.fields import get
from runnerup.formats.messages import instructions_of, read_role
from runnerup.records.traces.conventions import payloads
from runnerup.records.traces.conventions.calls import ChatCall, Skip, chat_call, offer_of
from runnerup.records.traces.spans import Span

REQUEST, REPLY = "runnerup.conversation.request", "runnerup.conversation.reply"


def role_of(message: object) -> str:
    return str(get(message, "role", "type")).strip().lower()


def read_call(span: Span) -> ChatCall | Skip | None:
    if (request := span.attributes.get(REQUEST)) is None:
        return None
    messages = [*instructions_of(request.get("system")), *payloads.read_each(request["messages"])]
    if not any(message.content for message in messages):
        return Skip.NOTHING_SAID
    called = {call.name.lower() for message in messages for call in message.tool_calls}
    roles = {role_of(message) for message in request["messages"] if get(message, "role")}
    if any(read_role(role) == "user" for role in roles - {"user", "human", *called}):
        return Skip.MALFORMED  # An unknown speaker would be taken for the user.
    return chat_call(
        messages,
        offer_of(payloads.tools_in(request)),
        payloads.read_reply(span.attributes[REPLY]),
        request.get("model"),
        request,
    )
