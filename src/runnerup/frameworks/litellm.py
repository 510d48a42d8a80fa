"""litellm's four functions, which its `Router` and the frameworks built on it also call."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from runnerup.formats.chat_completions import FinishMender
from runnerup.formats.fields import get
from runnerup.frameworks import bodies
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, PatchPoint, Shape

# These act inside the call, so they would take a refusal for an outage before we saw it.
_FALLBACKS = ("fallbacks", "context_window_fallback_dict", "model_list")


def _offers_tools(call: Call) -> object:
    return call.kwargs.get("tools")


def _read_request(api: bodies.Api, positional: tuple[str, ...], call: Call) -> ChatRequest | None:
    extra = bodies.merged(call.kwargs.get("extra_body"))
    body = bodies.merged(dict(zip(positional, call.args, strict=False)), call.kwargs, extra)
    provider = f"{body.get('custom_llm_provider') or ''} {body.get('model')}"
    only_observe = (
        "tool_choice" in extra
        or any(map(body.get, _FALLBACKS))
        # For some providers litellm gets structured output through a forced tool of its own.
        or body.get("response_format")
    )
    request = bodies.read_body(
        api,
        body,
        str(get(body, "api_base", "base_url")),
        None if only_observe else lambda choice: call.with_keywords(tool_choice=choice),
    )
    if request and request.forcing and "bedrock" in provider:
        request.forcing = replace(request.forcing, allows_none=False)
    return request


def _points(name: str, api: bodies.Api, *positional: str) -> tuple[PatchPoint, ...]:
    return tuple(
        PatchPoint(
            "litellm",
            function,
            shape,
            _offers_tools,
            partial(_read_request, api, positional),
            lambda call, item, reply: api.read_reply(item, reply),
            mender=FinishMender,
        )
        for function, shape in (
            (name, Shape.CALL_OR_STREAM),
            (f"a{name}", Shape.ASYNC_CALL_OR_STREAM),
        )
    )


ADAPTER = Adapter(
    "litellm",
    "litellm",
    (
        *_points("completion", bodies.CHAT_COMPLETIONS, "model", "messages"),
        *_points("responses", bodies.RESPONSES, "input", "model"),
    ),
)
