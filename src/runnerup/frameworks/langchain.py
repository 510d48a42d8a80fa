"""LangChain and LangGraph, at `BaseChatModel`, through which every agent, chain and graph goes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.tools import Choice, read_choice_among, read_tools
from runnerup.frameworks.choosers import tool_selector
from runnerup.frameworks.choosers.structured_routes import RouteField, route_field_of
from runnerup.frameworks.common import bodies, forcing, harmless, langchain_hints, langchain_runs
from runnerup.frameworks.common.langchain_messages import (
    FinishReasonFixer,
    read_chunk,
    read_event,
    read_messages,
    read_result,
)
from runnerup.runtime.adapter import (
    Adapter,
    Call,
    ChatRequest,
    Forcing,
    PatchPoint,
    ServerHistory,
    Shape,
)
from runnerup.runtime.delivery.results import Delivery
from runnerup.runtime.delivery.streams import Chunks
from runnerup.selection import Place, Point, Step

_KNOWN = forcing.KnownClasses(
    {
        # It translates the nested form itself when it uses the Responses API.
        "langchain_openai.BaseChatOpenAI": forcing.OPENAI_CHAT,
        "langchain_anthropic.ChatAnthropic": forcing.ANTHROPIC,
        "langchain_google_genai.ChatGoogleGenerativeAI": forcing.GEMINI,
        "langchain_aws.ChatBedrockConverse": forcing.BEDROCK,
    }
)
_HARMLESS = harmless.Harmless(
    f"""{harmless.ANY_PROVIDER} {harmless.CONNECTION}
    callbacks tags run_name run_id run_manager config ls_* strict streaming stream_usage
    model_name base_model_id tiktoken_model_name default_query default_metadata transport
    http_socket_options disabled_params use_responses_api use_interactions_api output_version
    include_thoughts convert_system_message_to_human polling_interval guardrails
    supports_tool_choice_values guard_last_turn_only"""
)
_NAMES = ("model", "model_name", "model_id", "deployment_name")
_RESPONSES_API = ("use_responses_api", "previous_response_id", "conversation", "reasoning")
_ENDPOINTS = ("openai_api_base", "azure_endpoint", "anthropic_api_url", "base_url", "endpoint_url")


def _tools(call: Call) -> Any:
    if tools := call.kwargs.get("tools"):
        return tools
    holder = call.kwargs.get("toolConfig") or vars(call.instance).get("model_kwargs")
    return holder and get(holder, "tools")


def _output_format(call: Call) -> Any:
    return get(call.kwargs, "ls_structured_output_format", "structured_output_format")


def _route_field(call: Call) -> RouteField | None:
    if not (schema := get(_output_format(call), "schema")):
        return None
    node = langchain_runs.current_config()["metadata"].get("langgraph_node")
    has_own_tools = _tools(call) and "response_format" in call.kwargs
    is_answer = node == "generate_structured_response"  # Of `create_react_agent`.
    return route_field_of(schema) if node and not (has_own_tools or is_answer) else None


def _offers_options(call: Call) -> object:
    return _tools(call) or _route_field(call)


def _generate_offers(call: Call) -> object:
    # Several prompts share one set of keywords, so each is observed further down, on its own.
    return _offers_options(call) and (
        len(call.argument(0, "messages")) == 1 or _output_format(call)
    )


def _read_generate(call: Call) -> ChatRequest | None:
    callbacks, metadata = call.argument(2, "callbacks"), call.kwargs.get("metadata")
    return _request(call, call.argument(0, "messages")[0], callbacks, metadata)


def _read_stream(call: Call) -> ChatRequest | None:
    try:
        messages = call.instance._convert_input(call.argument(0, "input")).to_messages()
    except (ValueError, NotImplementedError):
        return None  # The host's own mistake, which its call is about to raise.
    config = langchain_runs.current_config(call.argument(1, "config"))
    return _request(call, messages, config.get("callbacks"), config.get("metadata"))


def _read_started_run(call: Call) -> ChatRequest | None:
    run = call.argument(2, "run_manager")
    return _request(call, call.argument(0, "messages"), run, get(run, "metadata"))


def _read_one_of_several(call: Call) -> ChatRequest | None:
    if request := _read_started_run(call):
        request.forcing = None
    return request


def _request(call: Call, messages: Any, callbacks: Any, metadata: Any) -> ChatRequest | None:
    fields = vars(call.instance)
    parameters = {**fields, **(fields.get("model_kwargs") or {}), **call.kwargs}
    offer = langchain_hints.with_hints(read_tools(_tools(call)), _tools(call))
    offer, choice = read_choice_among(offer, _choice(parameters))
    route = _route_field(call)
    if (_output_format(call) and not route) or bodies.asks_for_no_reply(parameters):
        return None
    # A wrapper's `model` may be another model, whose text would hold its headers and prompts.
    chat_model = next((str(n) for n in map(parameters.get, _NAMES) if isinstance(n, str)), "")
    said = read_messages(messages)
    step = route.step_for(said) if route else Step(said, offer.tools, choice is Choice.SOME_TOOL)
    may_force = offer.complete and not route
    return ChatRequest(
        step,
        chat_model or type(call.instance).__name__,
        endpoint=str(get(fields, *_ENDPOINTS)),
        forcing=_forcing(call, messages, chat_model, parameters) if may_force else None,
        is_fixed=choice is Choice.FIXED and not route,
        place=Place(Point.ROUTER if route else Point.TOOL, langchain_runs.agent_in(metadata)),
        read_choice=route.read_choice if route else None,
        abilities=langchain_hints.abilities_in(_tools(call)),
        parent=langchain_runs.parent_span(callbacks),
        thread_id=langchain_runs.thread_in(metadata),
        alternatives=parameters.get("n"),
        server_history=_server_history(call, parameters),
        # While Claude thinks, `create_agent`'s `ToolStrategy` offers its output tool unmarked.
        may_need_a_call=get(metadata, "langgraph_node") == "model"
        and bool(forcing.asks_for_thinking(parameters)),
    )


def _server_history(call: Call, parameters: Mapping[str, Any]) -> ServerHistory | None:
    """With `use_previous_response_id`, the messages are still all there."""
    if not any(map(parameters.get, _RESPONSES_API)) or parameters.get("use_previous_response_id"):
        return None
    is_openai = _KNOWN.dialect_of(call.instance) is forcing.OPENAI_CHAT
    return bodies.stored_responses(parameters) if is_openai else None


def _gemini_config(parameters: Mapping[str, Any]) -> Any:
    return get(parameters.get("tool_config"), "function_calling_config", "functionCallingConfig")


def _extra_choice(parameters: Mapping[str, Any]) -> Any:
    return get(parameters.get("extra_body"), "tool_choice")


def _choice(parameters: Mapping[str, Any]) -> Any:
    if config := _gemini_config(parameters):
        return {"function_calling_config": config}
    native = get(parameters.get("toolConfig"), "toolChoice")
    return _extra_choice(parameters) or parameters.get("tool_choice") or native


def _forcing(
    call: Call, messages: Any, chat_model: str, parameters: Mapping[str, Any]
) -> Forcing | None:
    dialect = _KNOWN.dialect_of(call.instance)
    if dialect is None or not forcing.takes_a_force(dialect, chat_model, parameters):
        return None
    if parameters.get("toolConfig") or _gemini_config(parameters):
        return None  # A native configuration outranks `tool_choice`, or clashes with it.
    if "tool" not in parameters.get("supports_tool_choice_values", ["tool"]):
        return None

    def apply(name: str | None) -> Call:
        if dialect is forcing.OPENAI_CHAT and _is_free_form(call, name):
            return call.with_keywords(tool_choice={"type": "custom", "name": name})
        current = parameters.get("tool_choice")
        return call.with_keywords(tool_choice=dialect.tool_choice(name, current))

    said = tuple(messages)

    def unknown_parts() -> Iterator[str]:
        settings = harmless.settings_of(call.instance, _KNOWN.ancestor_of(call.instance))
        yield from _HARMLESS.unknown_fields(settings | call.kwargs)
        for message in said:
            yield from _HARMLESS.unknown_blocks(message.content)

    return Forcing(apply, unknown_parts, allows_none=dialect.none is not None)


def _is_free_form(call: Call, name: str | None) -> bool:
    return any(get(t, "type") == "custom" and get(t, "name") == name for t in items(_tools(call)))


def _point(
    method: str, shape: Shape, offers_tools: Any, read_request: Any, read_reply: Any
) -> PatchPoint:
    return PatchPoint(
        "langchain_core.language_models.chat_models",
        f"BaseChatModel.{method}",
        shape,
        offers_tools,
        read_request,
        read_reply,
        Delivery if read_reply is read_result else Chunks,
        optional=method.startswith("_"),
        finish_reason_fixer=FinishReasonFixer,
    )


ADAPTER = Adapter(
    "langchain",
    "langchain-core",
    (
        _point("generate", Shape.FUNCTION, _generate_offers, _read_generate, read_result),
        _point("agenerate", Shape.COROUTINE, _generate_offers, _read_generate, read_result),
        _point("stream", Shape.GENERATOR, _offers_options, _read_stream, read_chunk),
        _point("astream", Shape.ASYNC_GENERATOR, _offers_options, _read_stream, read_chunk),
        _point("_iter_v2_events", Shape.GENERATOR, _tools, _read_started_run, read_event),
        _point("_aiter_v2_events", Shape.ASYNC_GENERATOR, _tools, _read_started_run, read_event),
        _point("_generate_with_cache", Shape.FUNCTION, _tools, _read_one_of_several, read_result),
        _point("_agenerate_with_cache", Shape.COROUTINE, _tools, _read_one_of_several, read_result),
        tool_selector.POINT,
    ),
    scopes=langchain_hints.SCOPES,
    hooks=langchain_hints.HOOKS,
)
