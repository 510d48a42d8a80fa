"""LangChain and LangGraph, at `BaseChatModel`, through which every agent, chain and graph goes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import (
    joined,
    qualified,
    read_built_in,
    read_call,
    read_message,
    read_role,
    read_text,
)
from runnerup.formats.providers.anthropic import forbids_forcing
from runnerup.formats.reply import Reply
from runnerup.formats.tools import Choice, read_choice_among, read_tools
from runnerup.frameworks.common import bodies, forcing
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
from runnerup.selection import Message, Step

_dialect_of = forcing.by_ancestry(
    {
        # It translates the nested form itself when it uses the Responses API.
        "langchain_openai.BaseChatOpenAI": forcing.OPENAI_CHAT,
        "langchain_anthropic.ChatAnthropic": forcing.ANTHROPIC,
        "langchain_google_genai.ChatGoogleGenerativeAI": forcing.GEMINI,
        "langchain_aws.ChatBedrockConverse": forcing.BEDROCK,
    }
)
_ROLES = {"AIMessageChunk": "ai", "SystemMessageChunk": "system", "ToolMessageChunk": "tool"}
_CALLS = ("tool_calls", "invalid_tool_calls", "tool_call_chunks")
_NAMES = ("model", "model_name", "model_id", "deployment_name")
_RESPONSES_API = ("use_responses_api", "previous_response_id", "conversation", "reasoning")
_STOP_REASONS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_ENDPOINTS = ("openai_api_base", "azure_endpoint", "anthropic_api_url", "base_url", "endpoint_url")


def _tools(call: Call) -> Any:
    if tools := call.kwargs.get("tools"):
        return tools
    holder = call.kwargs.get("toolConfig") or vars(call.instance).get("model_kwargs")
    return holder and get(holder, "tools")


def _is_structured(call: Call) -> bool:
    return bool(get(call.kwargs, "ls_structured_output_format", "structured_output_format"))


def _generate_offers_tools(call: Call) -> bool:
    # Several prompts share one set of keywords, so each is observed further down, on its own.
    return _tools(call) and (len(call.argument(0, "messages")) == 1 or _is_structured(call))


def _read_generate(call: Call) -> ChatRequest | None:
    callbacks, metadata = call.argument(2, "callbacks"), call.kwargs.get("metadata")
    return _request(call, call.argument(0, "messages")[0], callbacks, metadata)


def _read_stream(call: Call) -> ChatRequest | None:
    from langchain_core.runnables.config import ensure_config

    try:
        messages = call.instance._convert_input(call.argument(0, "input")).to_messages()
    except (ValueError, NotImplementedError):
        return None  # The host's own mistake, which its call is about to raise.
    config = ensure_config(call.argument(1, "config"))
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
    offer, choice = read_choice_among(read_tools(_tools(call)), _choice(parameters))
    if choice is Choice.FIXED or _is_structured(call) or bodies.asks_for_no_reply(parameters):
        return None
    # A wrapper's `model` may be another model, whose text would hold its headers and prompts.
    chat_model = next((str(n) for n in map(parameters.get, _NAMES) if isinstance(n, str)), "")
    return ChatRequest(
        Step(_messages(messages), offer.tools, tool_required=choice is Choice.SOME_TOOL),
        chat_model or type(call.instance).__name__,
        endpoint=str(get(fields, *_ENDPOINTS)),
        forcing=_forcing(call, messages, chat_model, parameters) if offer.complete else None,
        parent=_parent(callbacks),
        thread_id=get(metadata, "session_id", "conversation_id", "thread_id"),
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
    is_openai = _dialect_of(type(call.instance)) is forcing.OPENAI_CHAT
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
    dialect = _dialect_of(type(call.instance))
    if dialect is None or not forcing.can_force(dialect, chat_model, parameters):
        return None
    if dialect is forcing.ANTHROPIC and forbids_forcing(messages):
        return None
    if parameters.get("toolConfig") or _gemini_config(parameters) or _extra_choice(parameters):
        return None  # A native configuration outranks `tool_choice`, or clashes with it.
    if "tool" not in parameters.get("supports_tool_choice_values", ["tool"]):
        return None

    def apply(name: str | None) -> Call:
        if dialect is forcing.OPENAI_CHAT and _is_free_form(call, name):
            return call.with_keywords(tool_choice={"type": "custom", "name": name})
        current = parameters.get("tool_choice")
        return call.with_keywords(tool_choice=dialect.tool_choice(name, current))

    return Forcing(apply, allows_none=dialect.none is not None)


def _is_free_form(call: Call, name: str | None) -> bool:
    return any(get(t, "type") == "custom" and get(t, "name") == name for t in items(_tools(call)))


def _parent(callbacks: Any) -> Any:
    """Tracers that work through callbacks keep their spans by run, not in the current context."""
    run_id = getattr(callbacks, "parent_run_id", None)
    for handler in callbacks.handlers if run_id else ():
        package = type(handler).__module__
        if package.startswith("openinference.") and (span := handler.get_span(run_id)):
            return span
        if package.startswith("opentelemetry.") and (held := get(handler, "spans")):
            return get(held.get(run_id), "span")
    return None


def _messages(messages: Iterable[Any]) -> tuple[Message, ...]:
    read: list[Message] = []
    for message in messages:
        fields = getattr(message, "__dict__", {})  # A missing attribute is slow on pydantic.
        kind = fields.get("role") or fields.get("type", "")
        calls = (*fields.get("tool_calls", ()), *fields.get("invalid_tool_calls", ()))
        role, content = _ROLES.get(kind, kind), fields.get("content")
        call_id = fields.get("tool_call_id") or ""
        if type(content) is str:  # With no blocks to look through, this way is much quicker.
            made = tuple(map(read_call, calls)) if calls else ()
            read.append(Message(read_role(role), content, made, str(call_id)))
        else:
            read += read_message(role, content, calls, call_id)
            if calls and (namespaces := _namespaces(content)):
                made = tuple(
                    replace(c, name=qualified(c.name, namespaces.get(c.id)))
                    for c in read[-1].tool_calls
                )
                read[-1] = replace(read[-1], tool_calls=made)
    return tuple(read)


def _namespaces(content: object) -> dict[str, str]:
    """By call id. Only the content blocks keep them."""
    return {
        get(block, "call_id", "id"): namespace
        for block in items(content)
        if (namespace := get(block, "namespace") or get(get(block, "extras"), "namespace"))
    }


def _read_result(call: Call, result: Any, reply: Reply) -> None:
    generations = result.generations
    if generations and isinstance(generations[0], list):
        generations = generations[0]
    if generations := generations[:1] if reply.has_alternatives else generations:
        reply.replace(joined(_messages(generation.message for generation in generations)))
        reply.set_usage(vars(generations[0].message).get("usage_metadata"))
    for generation in generations:
        _read_extras(generation.message, reply)
        _read_metadata(generation.generation_info, reply)


def _read_extras(message: Any, reply: Reply) -> None:
    """What a message or chunk holds besides its text and the calls to the application's tools."""
    fields = vars(message)
    outputs = get(fields.get("additional_kwargs"), "tool_outputs")  # With `output_version="v0"`.
    for block in (*items(fields.get("content")), *items(outputs)):
        _read_block(block, reply)
    _read_metadata(fields.get("response_metadata"), reply)


def _read_block(block: object, reply: Reply) -> None:
    reply.add_built_in(read_built_in(get(block, "value") or block))


def _read_metadata(metadata: Any, reply: Reply) -> None:
    if metadata:
        reply.id = metadata.get("id") or reply.id
        reply.set_stop_reason(get(metadata, *_STOP_REASONS))
        reply.hides_a_call |= bool(get(metadata.get("grounding_metadata"), "web_search_queries"))


def _read_chunk(call: Call, chunk: Any, reply: Reply) -> None:
    reply.add_text(read_text(chunk.content))
    _read_extras(chunk, reply)
    reply.add_usage(vars(chunk).get("usage_metadata"))
    if pieces := vars(chunk).get("tool_call_chunks"):
        namespaces = _namespaces(chunk.content)
        for piece in pieces:
            name = qualified(piece.get("name") or "", namespaces.get(piece.get("id")))
            reply.add_call(piece.get("index"), name, piece["args"], piece.get("id"))
    else:  # A model that cannot stream yields one whole message.
        for whole in _messages([chunk])[0].tool_calls:
            reply.add_call(None, whole.name, whole.arguments, whole.id)


def _read_event(call: Call, event: Any, reply: Reply) -> None:
    if event["event"] == "message-finish":
        _read_metadata(event.get("metadata"), reply)
        reply.set_usage(event.get("usage"))
        reply.finished = True  # The sync consumer stops here, without exhausting the iterator.
    elif event["event"] == "content-block-finish":
        block = event["content"]
        reply.add_text(read_text([block]))
        if block.get("type") in ("tool_call", "invalid_tool_call"):
            whole = read_call(block)
            name = qualified(whole.name, _namespaces([block]).get(whole.id))
            reply.add_call(None, name, whole.arguments, whole.id)
        else:
            _read_block(block, reply)


class _FinishReasonFixer:
    """OpenAI ends a call forced by name with "stop", where a host may test for "tool_calls"."""

    def __init__(self) -> None:
        self._calling = False

    def __call__(self, item: Any) -> None:
        if isinstance(item, dict):
            return  # An event, from which LangChain has already built its message.
        if (prompts := vars(item).get("generations")) is None:
            self._fix(item, item.response_metadata)
            return
        for generation in prompts[0]:
            self._calling = False
            message = generation.message
            self._fix(message, message.response_metadata, generation.generation_info)

    def _fix(self, message: Any, *records: Any) -> None:
        self._calling |= any(map(vars(message).get, _CALLS))
        for record in records:
            if self._calling and get(record, "finish_reason") == "stop":
                record["finish_reason"] = "tool_calls"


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
        Delivery if read_reply is _read_result else Chunks,
        optional=method.startswith("_"),
        finish_reason_fixer=_FinishReasonFixer,
    )


ADAPTER = Adapter(
    "langchain",
    "langchain-core",
    (
        _point("generate", Shape.FUNCTION, _generate_offers_tools, _read_generate, _read_result),
        _point("agenerate", Shape.COROUTINE, _generate_offers_tools, _read_generate, _read_result),
        _point("stream", Shape.GENERATOR, _tools, _read_stream, _read_chunk),
        _point("astream", Shape.ASYNC_GENERATOR, _tools, _read_stream, _read_chunk),
        _point("_iter_v2_events", Shape.GENERATOR, _tools, _read_started_run, _read_event),
        _point("_aiter_v2_events", Shape.ASYNC_GENERATOR, _tools, _read_started_run, _read_event),
        _point("_generate_with_cache", Shape.FUNCTION, _tools, _read_one_of_several, _read_result),
        _point(
            "_agenerate_with_cache", Shape.COROUTINE, _tools, _read_one_of_several, _read_result
        ),
    ),
)
