"""The `ollama` SDK, at the client's `_request`, where functions have become tool definitions."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import get
from runnerup.formats.providers import chat_completions, ollama
from runnerup.formats.tools import read_tools
from runnerup.frameworks.common import harmless
from runnerup.frameworks.common.parents import llm_spans_parent
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, Forcing, PatchPoint, Shape
from runnerup.runtime.delivery.proxies import is_stream
from runnerup.runtime.delivery.results import Delivery
from runnerup.runtime.delivery.streams import Chunks
from runnerup.selection import Step

_HARMLESS = harmless.Harmless(harmless.OLLAMA)


def _offers_tools(call: Call) -> object:
    return call.argument(2, "url") == "/api/chat" and get(call.kwargs.get("json"), "tools")


def _read_request(call: Call) -> ChatRequest | None:
    body = call.kwargs["json"]
    if not body.get("messages"):  # This only loads the model.
        return None
    offer, options = read_tools(body["tools"]), body.get("options")
    # Ollama has no `tool_choice`, so it can only be asked again. With a seed it would say the same.
    may_differ = offer.complete and get(options, "seed") in (None, -1)
    unknown_parts = _HARMLESS.check(body, body["messages"])
    ask_again = Forcing(lambda _: call, unknown_parts, allows_none=False, allows_tool=False)
    return ChatRequest(
        Step(chat_completions.read_conversation(body), offer.tools),
        body["model"],
        str(call.instance._client.base_url),
        ask_again if may_differ else None,
        parent=llm_spans_parent(),
        temperature=get(options, "temperature"),
    )


def _delivery_of(result: Any) -> Delivery:
    return Chunks(result) if is_stream(result) else Delivery(result)


ADAPTER = Adapter(
    "ollama",
    "ollama",
    tuple(
        PatchPoint(
            "ollama._client",
            f"{client}._request",
            shape,
            _offers_tools,
            _read_request,
            lambda call, item, reply: ollama.read_reply(item, reply),
            _delivery_of,
            sends_request=True,
        )
        for client, shape in (("Client", Shape.FUNCTION), ("AsyncClient", Shape.COROUTINE))
    ),
)
