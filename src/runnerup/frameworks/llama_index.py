"""LlamaIndex: function-calling models and, observed only, ReAct agents."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from runnerup.formats.fields import arguments_of, get, items
from runnerup.formats.messages import read_built_in, read_call, read_role
from runnerup.formats.providers.chat_completions import FinishReasonFixer
from runnerup.formats.reply import Reply, renamed
from runnerup.formats.tools import Choice, Offer, distinct, read_choice_among
from runnerup.frameworks.choosers import retrievers, selectors
from runnerup.frameworks.common import forcing, harmless
from runnerup.frameworks.common.model_names import model_name
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, Forcing, PatchPoint, Scope, Shape
from runnerup.runtime.delivery.results import Delivery
from runnerup.runtime.delivery.streams import Chunks
from runnerup.runtime.scope import expects_a_call
from runnerup.selection import Message, Place, Step, Tool, ToolCall

_KNOWN = forcing.KnownClasses(
    {
        "llama_index.llms.openai.OpenAI": forcing.OPENAI_CHAT,
        "llama_index.llms.openai.OpenAIResponses": forcing.OPENAI_RESPONSES,
        "llama_index.llms.anthropic.Anthropic": forcing.ANTHROPIC,
        "llama_index.llms.google_genai.GoogleGenAI": forcing.GEMINI,
    }
)
_HARMLESS = harmless.Harmless(
    f"""{harmless.ANY_PROVIDER} {harmless.CONNECTION}
    user_msg chat_history verbose allow_parallel_tool_calls tool_required error_on_* strict
    context_window is_function_calling_model reasoning_options call_metadata audio_config
    thinking_dict cache_idx file_mode use_file_api"""
)
_WORKFLOW = "llama_index.core.agent.workflow.multi_agent_workflow"
_agent: ContextVar[str] = ContextVar("runnerup_llama_index_agent", default="")
# Building a JSON Schema takes pydantic far longer than all else that we do in a call.
_schemas: WeakKeyDictionary[type, Mapping[str, Any]] = WeakKeyDictionary()


def _tool(tool: Any) -> Tool:
    metadata = tool.metadata
    schema_class = metadata.fn_schema
    if schema_class is not None and schema_class not in _schemas:
        _schemas[schema_class] = metadata.get_parameters_dict()
    schema = _schemas[schema_class] if schema_class else {}
    is_handoff = metadata.name == "handoff" and get(get(tool, "real_fn"), "__module__") == _WORKFLOW
    return Tool(metadata.name or "", metadata.description or "", schema, is_handoff or None)


def _tools(tools: object) -> tuple[Tool, ...]:
    return distinct(_tool(tool) for tool in items(tools) if tool.metadata.name)


def _message(message: Any) -> Message:
    if isinstance(message, str):
        return Message("user", message)
    extra = message.additional_kwargs
    calls = tuple(
        ToolCall(block.tool_name, arguments_of(block.tool_kwargs), block.tool_call_id or "")
        for block in message.blocks
        if block.block_type == "tool_call"
    ) or tuple(map(read_call, items(extra.get("tool_calls"))))
    text = "\n".join(block.text for block in message.blocks if block.block_type == "text")
    return Message(read_role(message.role.value), text, calls, str(extra.get("tool_call_id", "")))


def _selected(selections: Iterable[Any]) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(s.tool_name, arguments_of(s.tool_kwargs), s.tool_id) for s in selections)


def _is_structured(call: Call) -> bool:
    """A program offers its output class as a tool, and does not require it when it streams."""
    modules = (get(get(tool, "fn"), "__module__") for tool in items(call.argument(0, "tools")))
    return all(module == "llama_index.core.program.function_program" for module in modules)


def _read_chat(call: Call) -> ChatRequest | None:
    llm = call.instance
    parameters = {**vars(llm), **(vars(llm).get("additional_kwargs") or {}), **call.kwargs}
    tools = _tools(call.argument(0, "tools"))
    offer, choice = read_choice_among(Offer(tools, complete=True), parameters.get("tool_choice"))
    if _is_structured(call):
        return None
    sent_as = _sanitised_names(call)
    own_names = {sent: own for own, sent in sent_as.items()}
    if sent_as and len({sent_as.get(tool.name, tool.name) for tool in tools}) < len(tools):
        offer, own_names = Offer(offer.tools, complete=False), {}  # Two tools share a name.
    said = [*items(call.argument(2, "chat_history")), call.argument(1, "user_msg")]
    step = Step(
        tuple(renamed(_message(message), own_names) for message in said if message),
        offer.tools,
        tool_required=choice is Choice.SOME_TOOL or bool(call.argument(5, "tool_required")),
    )
    return ChatRequest(
        step,
        model_name(llm),
        str(get(parameters, "api_base", "base_url", "azure_endpoint")),
        _forcing(call, parameters, sent_as) if offer.complete else None,
        is_fixed=choice is Choice.FIXED,
        own_names=own_names,
        alternatives=parameters.get("n"),
        place=Place(agent=_agent.get()),
    )


def _sanitised_names(call: Call) -> dict[str, str]:
    """For each tool that has another name in OpenAI's format: `shop.buy` is sent as `shop_buy`."""
    names = {}
    for tool in items(call.argument(0, "tools")):
        name = tool.metadata.name or ""
        is_plain = name.isascii() and name.isidentifier()
        sanitise = None if is_plain else getattr(tool.metadata, "_sanitize_name", None)
        if sanitise and sanitise(name) != name:
            names[name] = sanitise(name)
    return names


def _forcing(
    call: Call, parameters: Mapping[str, Any], sent_as: Mapping[str, str]
) -> Forcing | None:
    llm = call.instance
    dialect = _KNOWN.dialect_of(llm)
    if dialect is None or not forcing.takes_a_force(dialect, model_name(llm), parameters):
        return None
    if vars(llm).get("tools") or get(vars(llm).get("additional_kwargs"), "tool_choice"):
        return None  # Built-in tools, or a choice on the model, which outranks the call's.
    current = parameters.get("tool_choice")
    if dialect is forcing.ANTHROPIC and not current:  # Our dict replaces the one with this flag.
        current = {"disable_parallel_tool_use": not call.argument(4, "allow_parallel_tool_calls")}
    # Providers append the user's message to the history in place, so a resend needs it as it was.
    history = call.argument(2, "chat_history")
    names = sent_as if dialect in (forcing.OPENAI_CHAT, forcing.OPENAI_RESPONSES) else {}
    said = (*items(history), call.argument(1, "user_msg"))
    held = {"previous_response_id": get(llm, "_previous_response_id")}

    def unknown_parts() -> Iterator[str]:
        settings = harmless.settings_of(llm, _KNOWN.ancestor_of(llm))
        yield from _HARMLESS.unknown_fields(settings | held | call.kwargs)
        blocks = (block for message in said for block in items(get(message, "blocks")))
        yield from _HARMLESS.unknown_blocks([{"type": block.block_type} for block in blocks])

    return Forcing(
        lambda name: call.with_keywords(
            tool_choice=dialect.tool_choice(names.get(name or "", name), current)
        ),
        unknown_parts,
        allows_none=True,
        resend=call.with_argument(2, "chat_history", list(history)) if history else None,
    )


def _read_response(call: Call, response: Any, reply: Reply) -> None:
    selections = call.instance.get_tool_calls_from_response(response, error_on_no_tool_call=False)
    reply.replace(Message("assistant", response.message.content or "", _selected(selections)))
    reply.set_usage(get(response.raw, "usage") or response.additional_kwargs)
    _read_raw(response.raw, reply)


def _read_chunk(call: Call, chunk: Any, reply: Reply) -> None:
    # Chunks are cumulative, and their arguments are half-written JSON: take them unparsed.
    reply.replace(replace(_message(chunk.message), role="assistant"))
    reply.set_usage(chunk.additional_kwargs.get("usage") or chunk.additional_kwargs)
    _read_raw(chunk.raw, reply)


def _read_raw(raw: Any, reply: Reply) -> None:
    """Only the provider's own reply or event shows built-in calls, and why the model stopped."""
    fields = getattr(raw, "__dict__", raw)  # A missing attribute is slow on pydantic.
    if choices := items(get(fields, "choices")):
        reply.set_stop_reason(get(choices[0], "finish_reason"))
        if not reply.has_alternatives:  # LlamaIndex drops a call that comes in a second choice.
            reply.hides_a_call |= any(get(get(c, "message"), "tool_calls") for c in choices[1:])
        return
    whole = get(fields, "response") or fields
    reply.hides_a_call |= bool(get(get(fields, "grounding_metadata"), "web_search_queries"))
    for block in (*items(get(whole, "output", "content")), get(fields, "content_block")):
        reply.add_built_in(read_built_in(block))
    reason = get(whole, "status", "stop_reason", "stopReason", "finish_reason", "done_reason")
    reply.set_stop_reason(reason or get(get(fields, "delta"), "stop_reason"))


def _fixer() -> Callable[[Any], None]:
    fix = FinishReasonFixer()
    return lambda response: fix(response.raw)


def _read_react_step(call: Call) -> ChatRequest:
    messages = [_message(message) for message in call.argument(1, "llm_input")]
    step = Step((*messages, *call.prepared), _tools(call.argument(2, "tools")))
    return ChatRequest(step, model_name(call.instance.llm), place=Place(agent=call.instance.name))


async def _react_reasoning(call: Call) -> tuple[Message, ...]:
    """The turn's calls and results, which ReAct keeps in its context and not in its input."""
    steps = await call.argument(0, "ctx").store.get(call.instance.reasoning_key, default=[])
    messages = []
    for number, step in enumerate(steps):
        if action := getattr(step, "action", None):
            made = ToolCall(action, arguments_of(step.action_input), f"step_{number}")
            messages.append(Message("assistant", step.thought, (made,)))
        elif (observation := getattr(step, "observation", None)) is not None:
            messages.append(Message("tool", observation, tool_call_id=f"step_{number - 1}"))
    return tuple(messages)


def _read_react_output(call: Call, output: Any, reply: Reply) -> None:
    if not get(output, "retry_messages"):  # Else the reply was unreadable, and is asked again.
        text = output.response.content or ""
        reply.replace(Message("assistant", text, _selected(output.tool_calls)))


def _argument_getter(position: int, name: str) -> Any:
    return lambda call: call.argument(position, name)


_LLM = "llama_index.core.llms.function_calling"

ADAPTER = Adapter(
    "llama_index",
    "llama-index-core",
    (
        *(
            PatchPoint(
                _LLM,
                f"FunctionCallingLLM.{method}",
                shape,
                _argument_getter(0, "tools"),
                _read_chat,
                read_reply,
                delivery,
                finish_reason_fixer=_fixer,
            )
            for method, shape, read_reply, delivery in (
                ("chat_with_tools", Shape.FUNCTION, _read_response, Delivery),
                ("achat_with_tools", Shape.COROUTINE, _read_response, Delivery),
                ("stream_chat_with_tools", Shape.FUNCTION, _read_chunk, Chunks),
                ("astream_chat_with_tools", Shape.COROUTINE, _read_chunk, Chunks),
            )
        ),
        PatchPoint(
            "llama_index.core.agent.workflow.react_agent",
            "ReActAgent.take_step",
            Shape.COROUTINE,
            _argument_getter(2, "tools"),
            _read_react_step,
            _read_react_output,
            prepare=_react_reasoning,
        ),
        *selectors.POINTS,
        *retrievers.POINTS,
    ),
    scopes=(
        Scope(_LLM, "FunctionCallingLLM.predict_and_call", expects_a_call),
        Scope(_LLM, "FunctionCallingLLM.apredict_and_call", expects_a_call),
        Scope(
            "llama_index.core.agent.workflow.function_agent",
            "FunctionAgent.take_step",
            _agent,
            lambda call: call.instance.name,
        ),
    ),
)
