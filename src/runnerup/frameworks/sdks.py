"""The `openai` and `anthropic` SDKs, at the client's `request`, which every helper goes through."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any

from runnerup.formats.fields import get
from runnerup.formats.providers.chat_completions import FinishReasonFixer
from runnerup.formats.reply import Reply
from runnerup.frameworks.common import bodies, sdk_results
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, PatchPoint, Shape
from runnerup.support.diagnostics import warn

_APIS = {
    "/chat/completions": bodies.CHAT_COMPLETIONS,
    "/responses": bodies.RESPONSES,
    "/v1/messages": bodies.MESSAGES,
    "/v1/messages?beta=true": bodies.MESSAGES,
    "/responses?beta=true": bodies.RESPONSES,
}


def _options(call: Call) -> Any:
    return call.argument(1, "options")


def _offers_tools(call: Call) -> object:
    return _has_tools(_options(call))


def _has_tools(options: Any) -> object:
    return options.url in _APIS and (_tools(options.json_data) or _tools(options.extra_json))


def _tools(layer: object) -> object:
    if not (layer and isinstance(layer, dict | Mapping)):
        return None
    # The server holds the tools of an Anthropic thread that is continued.
    return layer.get("tools") or get(layer.get("thread"), "previous_message_id")


def _warn_if_bypassed(call: Call) -> None:
    """Runs only for a request that no patched layer has taken."""
    if "request" in vars(call.instance) and _has_tools(call.argument(0, "options")):
        warn(
            "bypassed client",
            f"this {type(call.instance).__name__} client was instrumented by another library, "
            "such as logfire, before runnerup, so its calls get no decision. Call "
            "runnerup.instrument() first, or start the program with `runnerup run`.",
            once=True,
        )


def _read_request(call: Call) -> ChatRequest | None:
    options = _options(call)
    headers = {"default_headers": call.instance._custom_headers, "extra_headers": options.headers}
    body = bodies.merged(options.json_data, options.extra_json, headers)
    endpoint = str(call.instance.base_url)
    return bodies.read_body(_APIS[options.url], body, endpoint, partial(_with_choice, call))


def _with_choice(call: Call, choice: object) -> Call:
    options = copy.copy(_options(call))
    layer = "extra_json" if "tool_choice" in (options.extra_json or ()) else "json_data"
    setattr(options, layer, {**(getattr(options, layer) or {}), "tool_choice": choice})
    return call.with_argument(1, "options", options)


def _without_retries(call: Call) -> Call:
    options = copy.copy(_options(call))
    options.max_retries = 0
    return call.with_argument(1, "options", options)


def _read_reply(call: Call, item: Any, reply: Reply) -> None:
    _APIS[_options(call).url].read_reply(item, reply)


def _adapter(name: str, module: str, client: str, async_client: str) -> Adapter:
    readers = (_offers_tools, _read_request, _read_reply, sdk_results.delivery_of)
    shapes = {client: Shape.FUNCTION, async_client: Shape.COROUTINE}
    points = (
        PatchPoint(
            module,
            f"{owner}.request",
            shape,
            *readers,
            sends_request=True,
            without_retries=_without_retries,
            finish_reason_fixer=FinishReasonFixer,
        )
        for owner, shape in shapes.items()
    )
    # A wrapper on one client holds the `request` of its day, and so never reaches a later patch.
    watch = (Shape.FUNCTION, _warn_if_bypassed, _read_request, _read_reply)
    watches = (
        PatchPoint(module, f"{owner}._build_request", *watch, optional=True) for owner in shapes
    )
    return Adapter(name, name, (*points, *watches))


# Not at the base class, which OpenInference's instrumentor hides behind a copy on these two.
OPENAI = _adapter("openai", "openai._client", "OpenAI", "AsyncOpenAI")
# At the base class, from which the Bedrock and Vertex clients descend directly.
ANTHROPIC = _adapter("anthropic", "anthropic._base_client", "SyncAPIClient", "AsyncAPIClient")
