"""The `google-genai` SDK, for the Gemini API and Vertex AI.

`generateContent` is patched at the client's requests, which lie below automatic function calling,
and where functions and every form of content have become JSON.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.providers import gemini, gemini_interactions
from runnerup.formats.reply import Reply
from runnerup.formats.tools import Choice, read_choice_among, read_tools
from runnerup.frameworks.common import bodies, forcing, harmless
from runnerup.frameworks.common.parents import llm_spans_parent
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, PatchPoint, ServerHistory, Shape
from runnerup.runtime.delivery.proxies import whole_or_stream
from runnerup.runtime.delivery.results import Delivery
from runnerup.runtime.delivery.streams import Chunks
from runnerup.selection import Step

_ACTIONS = (":generateContent", ":streamGenerateContent?alt=sse")
_HARMLESS = harmless.Harmless(harmless.GEMINI)
_RAW_RESPONSE_HEADER = "x-google-genai-response-mode"


def _offers_tools(call: Call) -> object:
    is_chat = call.argument(1, "path").endswith(_ACTIONS)
    return is_chat and get(call.argument(2, "request_dict"), "tools")


def _read_request(call: Call) -> ChatRequest | None:
    body, own_options = call.argument(2, "request_dict"), call.instance._http_options
    tool_config, generation = body.get("toolConfig") or {}, body.get("generationConfig")
    calling = get(tool_config, "functionCallingConfig", "function_calling_config") or {}
    offer, choice = read_choice_among(
        read_tools(body["tools"]), calling and {"functionCallingConfig": calling}
    )
    if body.get("continuationToken"):  # That goes on with a reply.
        return None
    request = ChatRequest(
        Step(gemini.read_conversation(body), offer.tools, choice is Choice.SOME_TOOL),
        call.argument(1, "path").rpartition(":")[0].rpartition("/")[2],
        str(get(own_options, "base_url")),
        is_fixed=choice is Choice.FIXED,
        parent=llm_spans_parent(),
        # google-genai 3 has deprecated this field, and warns when it is read as an attribute.
        temperature=get(getattr(generation, "__dict__", generation), "temperature"),
    )

    def with_choice(name: str | None) -> Call:
        mode = {"mode": "ANY", "allowedFunctionNames": [name]} if name else {"mode": "NONE"}
        kept = {key: value for key, value in tool_config.items() if value is not calling}
        forced = {**kept, "functionCallingConfig": {**calling, **mode}}
        return call.with_argument(2, "request_dict", {**body, "toolConfig": forced})

    # One entry of `tools` may hold a built-in tool beside its functions.
    if offer.complete and all(len(tool) == 1 for tool in body["tools"]):
        limits = {
            "response_format": get(generation, "responseMimeType") not in (None, "text/plain"),
            "response_schema": get(
                generation, "responseSchema", "responseJsonSchema", "responseFormat"
            ),
        }
        options = call.argument(3, "http_options")
        fields = {
            **body,
            "extra_body": bodies.merged(get(own_options, "extra_body"), get(options, "extra_body")),
            "headers": get(options, "headers"),
        }
        request.forcing = forcing.forcing_of(
            forcing.GEMINI,
            request.chat_model,
            limits,
            with_choice,
            _HARMLESS.check(fields, body.get("contents")),
        )
    return request


def _without_retries(call: Call) -> Call:
    options = call.argument(3, "http_options")
    if not any(get(given, "retry_options") for given in (options, call.instance._http_options)):
        return call
    once = _updated(options or {}, retry_options={"attempts": 1})
    return call.with_argument(3, "http_options", once)


def _read_reply(call: Call, response: Any, reply: Reply) -> None:
    try:
        # google-genai 1.20 returns the parsed body, and later versions a response that holds it.
        item = response if isinstance(response, dict) else json.loads(response.body)
    except ValueError:  # The SDK will say so itself.
        return
    gemini.read_reply(item, reply)


def _interaction_body(call: Call) -> Any:
    request = call.kwargs.get("request")
    return call.kwargs if request is None else get(request, "body")


def _read_interaction(call: Call) -> ChatRequest | None:
    given, extra = _interaction_body(call), call.kwargs.get("extra_body")
    body = bodies.merged(dict(given), extra)
    generation = body.get("generation_config")
    offer, choice = gemini_interactions.read_choice(
        read_tools(body["tools"]), get(generation, "tool_choice")
    )
    is_unreadable = any(isinstance(body.get(name), Iterator) for name in ("input", "tools"))
    if is_unreadable or body.get("continuation_token"):
        return None
    request = ChatRequest(
        Step(gemini_interactions.read_conversation(body), offer.tools, choice is Choice.SOME_TOOL),
        str(get(body, "model", "agent") or ""),
        str(call.instance.sdk_configuration.server_url),
        server_history=ServerHistory(
            str(body.get("previous_interaction_id") or ""), is_kept=body.get("store") is not False
        ),
        is_fixed=choice is Choice.FIXED,
        parent=llm_spans_parent(),
        # google-genai 3 has deprecated this field, and warns when it is read as an attribute.
        temperature=get(getattr(generation, "__dict__", generation), "temperature"),
    )

    def with_choice(name: str | None) -> Call:
        spelled = {"allowed_tools": {"mode": "any", "tools": [name]}} if name else "none"
        forced = _updated(given, generation_config=_updated(generation or {}, tool_choice=spelled))
        if given is call.kwargs:
            return call.with_keywords(**forced)
        return call.with_keywords(request=_updated(call.kwargs["request"], body=forced))

    is_raw = _RAW_RESPONSE_HEADER in (call.kwargs.get("extra_headers") or ())
    if offer.complete and not (is_raw or get(extra, "generation_config")):
        fields = {**body, "extra_headers": call.kwargs.get("extra_headers")}
        steps = items(body.get("input")) or [body.get("input")]
        request.forcing = forcing.forcing_of(
            forcing.GEMINI, request.chat_model, body, with_choice, _HARMLESS.check(fields, steps)
        )
    return request


def _updated(value: Any, **fields: Any) -> Any:
    """A copy of a dict, or of one of the SDK's models."""
    if isinstance(value, Mapping):
        return {**value, **fields}
    given = {name: getattr(value, name) for name in value.model_fields_set}
    return type(value)(**given | fields)


_CONTENT_POINTS = (
    PatchPoint(
        "google.genai._api_client",
        f"BaseApiClient.{method}",
        shape,
        _offers_tools,
        _read_request,
        _read_reply,
        delivery,
        sends_request=True,
        without_retries=_without_retries,
    )
    for method, shape, delivery in (
        ("request", Shape.FUNCTION, Delivery),
        ("request_streamed", Shape.GENERATOR, Chunks),
        ("async_request", Shape.COROUTINE, Delivery),
        ("async_request_streamed", Shape.COROUTINE, Chunks),
    )
)
_INTERACTION_POINTS = (
    PatchPoint(
        "google.genai._gaos.google_genai",
        f"{prefix}GeminiNextGenInteractions.create",
        shape,
        lambda call: get(_interaction_body(call), "tools"),
        _read_interaction,
        lambda call, item, reply: gemini_interactions.read_reply(item, reply),
        whole_or_stream,
        sends_request=True,
    )
    for prefix, shape in (("", Shape.FUNCTION), ("Async", Shape.COROUTINE))
)
ADAPTER = Adapter("google_genai", "google-genai", (*_CONTENT_POINTS, *_INTERACTION_POINTS))
