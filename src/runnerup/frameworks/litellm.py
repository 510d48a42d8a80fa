"""litellm's four functions, which its `Router` and the frameworks built on it also call."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from runnerup.formats.chat_completions import FinishMender
from runnerup.formats.fields import get
from runnerup.frameworks import bodies
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, PatchPoint, Shape

# These act inside the call, so they would take a refusal for an outage before we saw it.
_FALLBACKS = ("fallbacks", "context_window_fallback_dict")


def _offers_tools(call: Call) -> object:
    # A `model_list` comes back as one call for each deployment, some on threads of their own.
    return not call.kwargs.get("model_list") and call.kwargs.get("tools")


def _setting(name: str) -> Any:
    return get(sys.modules.get("litellm"), name)


def _a_refusal_would_harm(body: Mapping[str, Any], provider: str) -> bool:
    # An error makes litellm set its global `num_retries` to `None`, and it stays so.
    if any(map(body.get, _FALLBACKS)) or _setting("model_fallbacks") or _setting("num_retries"):
        return True
    if get(body.get("metadata"), "model_group"):
        # A `Router` sends these streams' requests itself, after our call and before any chunk.
        return bool(body.get("stream")) and ("gemini" in provider or "vertex_ai" in provider)
    # litellm does not install what it retries with, and raises that in place of the refusal.
    return bool(body.get("num_retries") or body.get("retry_policy")) and not find_spec("tenacity")


def _is_on_bedrock(model: str, provider: str) -> bool:
    return "bedrock" in provider or model in (_setting("bedrock_converse_models") or ())


def _read_request(api: bodies.Api, positional: tuple[str, ...], call: Call) -> ChatRequest | None:
    extra = bodies.merged(call.kwargs.get("extra_body"))
    body = bodies.merged(dict(zip(positional, call.args, strict=False)), call.kwargs, extra)
    provider = f"{body.get('custom_llm_provider') or ''} {body.get('model')}"
    only_observe = (
        "tool_choice" in extra
        or _a_refusal_would_harm(body, provider)
        # For some providers litellm gets structured output through a forced tool of its own.
        or get(body, "response_format", "text_format")
        or get(body.get("text"), "format")
        # A canned reply would count as the model ignoring the choice.
        or get(body, "mock_response", "mock_tool_calls") is not None
    )
    request = bodies.read_body(
        api,
        body,
        str(get(body, "api_base", "base_url")),
        None if only_observe else lambda choice: call.with_keywords(tool_choice=choice),
    )
    if request and request.forcing and _is_on_bedrock(request.chat_model, provider):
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
