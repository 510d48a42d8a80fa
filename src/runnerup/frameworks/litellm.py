"""litellm's four functions, which its `Router` and the frameworks built on it also call."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from runnerup.formats.fields import get, items
from runnerup.formats.providers.chat_completions import FinishReasonFixer
from runnerup.formats.reply import Reply
from runnerup.frameworks.common import bodies, harmless, litellm_limits
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, PatchPoint, Shape
from runnerup.runtime.delivery.proxies import whole_or_stream

_HARMLESS = harmless.Harmless(litellm_limits.HARMLESS)


def _offers_tools(call: Call) -> object:
    # A `model_list` comes back as one call for each deployment, some on threads of their own.
    # Older versions mark the async ones `acompletion`, and those send nothing until awaited.
    keywords = call.kwargs
    return keywords.get("tools") and not (keywords.get("model_list") or keywords.get("acompletion"))


def _read_request(api: bodies.Api, positional: tuple[str, ...], call: Call) -> ChatRequest | None:
    extra = bodies.merged(call.kwargs.get("extra_body"))
    body = bodies.merged(dict(zip(positional, call.args, strict=False)), call.kwargs, extra)
    model = str(body.get("model"))
    only_observe = (
        litellm_limits.mishandles_a_refusal(model, body)
        # For some providers litellm gets structured output through a forced tool of its own.
        or get(body, "response_format", "text_format")
        or get(body.get("text"), "format")
    )
    request = bodies.read_body(
        api,
        body,
        str(get(body, "api_base", "base_url")),
        None if only_observe else lambda choice: call.with_keywords(tool_choice=choice),
    )
    if request and request.forcing and not litellm_limits.allows_none(model, body):
        request.forcing = replace(request.forcing, allows_none=False)
    if request:
        request.can_redo = not litellm_limits.has_callbacks(body)
    return request


def _read_reply(api: bodies.Api, call: Call, item: object, reply: Reply) -> None:
    api.read_reply(item, reply)
    # litellm takes built-in calls out of a completion, and leaves only these traces of them.
    fields = {**getattr(item, "__dict__", {}), **(getattr(item, "__pydantic_extra__", None) or {})}
    reply.hides_a_call |= any(items(fields.get("vertex_ai_grounding_metadata")))
    for choice in items(fields.get("choices")):
        traces = get(get(choice, "delta", "message"), "provider_specific_fields")
        reply.hides_a_call |= bool(get(traces, "web_search_results", "tool_results"))


def _points(name: str, api: bodies.Api, *positional: str) -> tuple[PatchPoint, ...]:
    return tuple(
        PatchPoint(
            "litellm",
            function,
            shape,
            _offers_tools,
            partial(_read_request, replace(api, harmless=_HARMLESS), positional),
            partial(_read_reply, api),
            whole_or_stream,
            sends_request=True,
            finish_reason_fixer=FinishReasonFixer,
        )
        for function, shape in ((name, Shape.FUNCTION), (f"a{name}", Shape.COROUTINE))
    )


ADAPTER = Adapter(
    "litellm",
    "litellm",
    (
        *_points("completion", bodies.CHAT_COMPLETIONS, "model", "messages"),
        *_points("responses", bodies.RESPONSES, "input", "model"),
    ),
)
