"""The OpenAI Agents SDK, at its models: below the runner, and its own reset of `tool_choice`."""

from __future__ import annotations

import sys
import weakref
from dataclasses import replace
from typing import Any

from runnerup.formats.fields import get, is_a, items
from runnerup.formats.messages import qualified
from runnerup.formats.providers import responses
from runnerup.formats.reply import Reply
from runnerup.formats.tools import Choice, Offer, distinct, read_choice_among, read_only_by
from runnerup.frameworks.common import bodies, forcing, harmless, litellm_limits
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, Forcing, PatchPoint, Shape
from runnerup.runtime.delivery.results import Delivery
from runnerup.runtime.delivery.streams import Chunks
from runnerup.selection import Place, Step, Tool

_MODELS = {
    "agents.models.openai_responses": "OpenAIResponsesModel",
    "agents.models.openai_chatcompletions": "OpenAIChatCompletionsModel",
    "agents.extensions.models.litellm_model": "LitellmModel",
}
_SERVER_STATE = ("previous_response_id", "conversation_id", "prompt")
_KEYWORDS = ("auto", "required", "none")
_FILTERED = "Response withheld by the provider's content filter"
_NESTED_HISTORY = "For context, here is the conversation so far"
_HARMLESS = harmless.Harmless(
    f"{litellm_limits.HARMLESS} include_usage response_include retry preserve_raw_usage"
)


def _offers_tools(call: Call) -> object:
    return call.argument(3, "tools") or call.argument(5, "handoffs")


def _read_tools(call: Call) -> Offer:
    """Function tools and handoffs, and whether these are all, each to be forced by its name."""
    given = items(call.argument(3, "tools"))
    functions = [tool for tool in given if hasattr(tool, "params_json_schema")]
    tools = [_tool(function) for function in functions]
    tools += [
        Tool(
            handoff.tool_name,
            handoff.tool_description or "",
            handoff.input_json_schema,
            read_only=True,
        )
        for handoff in items(call.argument(5, "handoffs"))
    ]
    is_plain = len(functions) == len(given) and not any(
        get(f, "defer_loading") or get(f, "_tool_namespace") or f.name in _KEYWORDS
        for f in functions
    )
    return Offer(distinct(tools), is_plain)


def _tool(function: Any) -> Tool:
    return Tool(
        qualified(function.name, get(function, "_tool_namespace")),
        function.description or "",
        function.params_json_schema,
        read_only_by(get(function, "_mcp_annotations")),
    )


def _unfolded(given: Any) -> Any:
    """With `nest_handoff_history`, a handoff folds the conversation into the first message."""
    first = get(next(iter(items(given)), None), "content")
    if not (isinstance(first, str) and first.startswith(_NESTED_HISTORY)):
        return given
    unfold = get(sys.modules.get("agents.handoffs.history"), "_flatten_nested_history_messages")
    return unfold(given) if unfold else given


def _read_request(call: Call) -> ChatRequest | None:
    from agents import get_current_span, get_current_trace

    settings = call.argument(2, "model_settings")
    extra = bodies.merged(settings.extra_args, settings.extra_body)
    body = {
        **vars(settings),
        **extra,
        "instructions": call.argument(0, "system_instructions"),
        "input": _unfolded(call.argument(1, "input")),
    }
    (tools, is_plain), choice = read_choice_among(_read_tools(call), body["tool_choice"])
    if bodies.asks_for_no_reply(body):
        return None
    server_state = {
        name: call.argument(7 + offset, name) for offset, name in enumerate(_SERVER_STATE)
    }
    model, run = call.instance, get_current_trace()
    request = ChatRequest(
        Step(responses.read_conversation(body), tools, tool_required=choice is Choice.SOME_TOOL),
        str(model.model),
        endpoint=str(get(get(model, "_client") or model, "base_url")),
        is_fixed=choice is Choice.FIXED,
        place=Place(agent=_agent_of(get(get_current_span(), "span_data"))),
        thread_id=server_state["conversation_id"] or get(run, "group_id"),
        run_id=run and weakref.ref(run),  # With tracing off, all runs have the same trace id.
        can_redo=not is_a(model, "OpenAIResponsesWSModel"),  # It goes around the SDK's `request`.
    )
    if is_a(model, "OpenAIResponsesModel"):
        request.server_history = bodies.stored_responses(body | server_state)
    clashes = "tool_choice" in extra or _clashes_with_litellm(call, body)
    if (
        is_plain
        and not clashes
        and forcing.takes_a_force(forcing.BY_NAME, request.chat_model, body)
    ):
        request.forcing = Forcing(
            lambda name: call.with_argument(
                2, "model_settings", replace(settings, tool_choice=name or "none")
            ),
            _HARMLESS.check(vars(settings) | server_state, call.argument(1, "input")),
            allows_none=litellm_limits.allows_none(request.chat_model, body),
        )
    return request


def _agent_of(span: Any) -> str:
    """The SDK keeps its current span even with tracing off. Newer versions add one for a turn."""
    return str(get(span, "name" if get(span, "type") == "agent" else "agent_name") or "")


def _clashes_with_litellm(call: Call, body: dict[str, Any]) -> bool:
    if not is_a(call.instance, "LitellmModel"):
        return False
    is_typed = bool(call.argument(4, "output_schema"))  # litellm may force a tool for that.
    return is_typed or litellm_limits.mishandles_a_refusal(str(call.instance.model), body)


def _read_reply(call: Call, item: Any, reply: Reply) -> None:
    responses.read_reply(item, reply)  # Every model's reply is put into the Responses format.
    if not reply.has_content and _was_filtered(get(item, "response") or item):
        reply.set_stop_reason("content_filter")


def _was_filtered(response: Any) -> bool:
    """For Chat Completions, the SDK drops the finish reason and writes a refusal of its own."""
    output = items(get(response, "output"))
    parts = (part for item in output for part in items(get(item, "content")))
    return any(str(get(part, "refusal")).startswith(_FILTERED) for part in parts)


_READERS = (_offers_tools, _read_request, _read_reply)
ADAPTER = Adapter(
    "openai_agents",
    "openai-agents",
    tuple(
        PatchPoint(module, f"{model}.{method}", shape, *_READERS, delivery)
        for module, model in _MODELS.items()
        for method, shape, delivery in (
            ("get_response", Shape.COROUTINE, Delivery),
            ("stream_response", Shape.ASYNC_GENERATOR, Chunks),
        )
    ),
)
