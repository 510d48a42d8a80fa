"""Pydantic AI, at its providers' models: below every form of run, and below `FallbackModel`.

An output tool is how such an agent replies, so calling one counts as "no tool".
"""

from __future__ import annotations

import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from runnerup.formats.fields import arguments_of, get, items
from runnerup.formats.messages import instructions_of
from runnerup.formats.reply import Reply
from runnerup.formats.tools import Choice, Offer, distinct, read_choice_among, read_only_by
from runnerup.frameworks.common import bodies, forcing, harmless
from runnerup.frameworks.common.parents import llm_spans_parent
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, Forcing, PatchPoint, Shape
from runnerup.runtime.delivery.results import Delivery, Entered
from runnerup.selection import Message, Place, Step, Tool, ToolCall

_MODELS = (
    "openai.OpenAIChatModel",
    "openai.OpenAIResponsesModel",
    "anthropic.AnthropicModel",
    "google.GoogleModel",
    "google_interactions.GoogleInteractionsModel",
    "bedrock.BedrockConverseModel",
    "cohere.CohereModel",
    "groq.GroqModel",
    "huggingface.HuggingFaceModel",
    "mistral.MistralModel",
    "xai.XaiModel",
    "function.FunctionModel",
    "test.TestModel",
)
# Only their limits are used: Pydantic AI spells the choice. Other models are only observed.
_KNOWN = forcing.KnownClasses(
    {
        "pydantic_ai.OpenAIChatModel": forcing.OPENAI_CHAT,
        "pydantic_ai.OpenAIResponsesModel": forcing.OPENAI_RESPONSES,
        "pydantic_ai.AnthropicModel": forcing.ANTHROPIC,
        "pydantic_ai.GoogleModel": forcing.GEMINI,
        "pydantic_ai.GoogleInteractionsModel": forcing.GEMINI,
        "pydantic_ai.BedrockConverseModel": forcing.BEDROCK,
    }
)
_PROVIDERS = ("openai_", "openrouter_", "anthropic_", "google_interactions_", "google_", "bedrock_")
_RESULTS = ("tool-return", "retry-prompt", "retry-feedback")
# A profile's flag, then its names in older versions.
_TAKES_A_FORCE = (
    "supports_forced_tool_choice",
    "openai_supports_tool_choice_required",
    "anthropic_supports_forced_tool_choice",
)
_FILES = ("binary", "document-url", "uploaded-file")
_HARMLESS = harmless.Harmless(
    f"""{harmless.ANY_PROVIDER} {harmless.CONNECTION}
    cache cache_* framing_announcement thinking_summary thinking_display effort task_budget
    reasoning_* send_reasoning_ids text_verbosity include_* continuous_usage_stats transport
    citations eager_input_streaming cloud_service_tier video_resolution inference_profile
    performance_configuration additional_model_response_fields_paths""",
    blocks="system-prompt instruction* user-prompt tool-call tool-return retry-*",
)


def _parameters(call: Call) -> Any:
    return call.argument(2, "model_request_parameters")


def _offers_tools(call: Call) -> object:
    # With output tools alone there is nothing to decide, but the SDK below must not try either.
    return _parameters(call).function_tools or _parameters(call).output_tools


def _output_tools(call: Call) -> set[str]:
    return {tool.name for tool in _parameters(call).output_tools}


def _read_request(call: Call) -> ChatRequest | None:
    model, history = call.instance, items(call.argument(0, "messages"))
    settings = bodies.merged(model.settings, call.argument(1, "model_settings"))
    overrides = settings.get("google_interactions_generation_config"), settings.get("extra_body")
    extra = bodies.merged(*overrides)
    given = extra.get("tool_choice", settings.get("tool_choice"))
    parameters = _parameters(call)
    functions = get(parameters, "declared_function_tools", "function_tools")
    tools = distinct(map(_tool, functions))
    offer, choice = read_choice_among(
        Offer(tools, "tool_choice" not in extra), _as_allowed_tools(given)
    )
    if given == [] or _polls_a_background_response(model, history):
        return None
    instructions = [part.content for part in items(get(parameters, "instruction_parts"))]
    messages = (
        *instructions_of(instructions or get(history[-1] if history else None, "instructions")),
        *_read_history(history, _output_tools(call)),
    )
    return ChatRequest(
        Step(messages, offer.tools, tool_required=choice is Choice.SOME_TOOL),
        model.model_name,
        endpoint=str(model.base_url),
        forcing=_forcing(call, settings) if offer.complete else None,
        is_fixed=choice is Choice.FIXED,
        place=Place(agent=_running_agent()),
        parent=llm_spans_parent(),
        thread_id=get(history[0], "conversation_id") if history else None,
    )


def _running_agent() -> str:
    current = get(sys.modules.get("pydantic_ai._run_context"), "get_current_run_context")
    return str(get(get(current and current(), "agent"), "name") or "")


def _tool(function: Any) -> Tool:
    """Older versions keep an MCP server's annotations in `metadata`."""
    hints = get(function, "annotations") or get(get(function, "metadata"), "annotations")
    schema = function.parameters_json_schema
    return Tool(function.name, function.description or "", schema, read_only_by(hints))


def _as_allowed_tools(choice: object) -> object:
    """`ToolOrOutput`, as the `allowed_tools` that it stands for."""
    if (names := getattr(choice, "function_tools", None)) is None:
        return choice
    return {"type": "allowed_tools", "tools": [{"name": name} for name in names]}


def _polls_a_background_response(model: Any, history: Sequence[Any]) -> bool:
    """A background response is fetched by repeating the call, which sends the model nothing."""
    is_pending = bool(history) and get(history[-1], "state") == "suspended"
    return is_pending and _KNOWN.dialect_of(model) is forcing.OPENAI_RESPONSES


def _forcing(call: Call, settings: Mapping[str, Any]) -> Forcing | None:
    from pydantic_ai.settings import ModelSettings

    model, parameters = call.instance, _parameters(call)
    dialect = _KNOWN.dialect_of(model)
    if dialect is None or "tool_choice" not in ModelSettings.__annotations__:  # An old version.
        return None
    if get(parameters, "native_tools", "builtin_tools") or any(
        get(tool, "defer_loading") for tool in parameters.function_tools
    ):
        return None
    plain = _plain_settings(settings)
    if parameters.output_mode == "native":
        plain["response_schema"] = True
    if dialect is forcing.BEDROCK and not get(model.profile, "bedrock_supports_tool_choice"):
        return None
    if not (
        _profile_allows(model, plain) and forcing.takes_a_force(dialect, model.model_name, plain)
    ):
        return None
    given = call.argument(1, "model_settings") or {}
    history = tuple(items(call.argument(0, "messages")))

    def unknown_parts() -> Iterator[str]:
        yield from _HARMLESS.unknown_fields({_unprefixed(n): v for n, v in settings.items()})
        parts = [part for message in history for part in message.parts]
        if settings.get("citations") and any(map(_has_a_document, parts)):
            yield "citations"
        yield from _HARMLESS.unknown_blocks([{"type": part.part_kind} for part in parts])

    return Forcing(
        lambda name: call.with_argument(
            1, "model_settings", {**given, "tool_choice": [name] if name else "none"}
        ),
        unknown_parts,
        # Beside output tools, "none" would take the other tools out of the request.
        allows_none=dialect.none is not None and not parameters.output_tools,
    )


def _plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the providers' prefixes. A provider's own setting beats the general one."""
    own = {_unprefixed(n): value for n, value in settings.items() if n.startswith(_PROVIDERS)}
    return bodies.merged(settings, own, own.get("additional_model_requests_fields"))


def _has_a_document(part: Any) -> bool:
    contents = items(get(part, "files", "content"))
    return any(get(item, "kind") in _FILES and not get(item, "is_image") for item in contents)


def _unprefixed(name: str) -> str:
    return name.removeprefix(next(filter(name.startswith, _PROVIDERS), ""))


def _profile_allows(model: Any, settings: Mapping[str, Any]) -> bool:
    profile = model.profile
    if get(profile, *_TAKES_A_FORCE) is False:
        return False
    thinks = forcing.asks_for_thinking(settings)
    if thinks is None:
        thinks = get(profile, "thinking_enabled_by_default")
    return not (thinks or get(profile, "thinking_always_enabled")) or not (
        get(profile, "supports_forced_tool_choice_with_thinking") is False
        or get(profile, "forced_tool_choice_disables_thinking")
    )


def _read_history(history: Sequence[Any], output_tools: Container[str]) -> Iterator[Message]:
    answered_run = None
    for message in history:
        run = get(message, "run_id")
        if message.kind == "response":
            answered_run = run
            yield _read_response(message, ())
        else:
            mid_run = run == answered_run if answered_run else None
            yield from _read_parts(message.parts, output_tools, mid_run)


def _read_parts(
    parts: Any, output_tools: Container[str], mid_run: bool | None
) -> Iterator[Message]:
    """`mid_run` is `None` for a history that does not say which run each message is from."""
    follows_a_result = False
    for part in parts:
        if part.part_kind == "system-prompt":
            yield Message("system", part.content)
        elif part.part_kind == "user-prompt":
            # What a tool adds to its result, and a request to correct the output, arrive as a
            # user's prompt, but open no new turn. The prompt of a run that resumes another does.
            in_a_turn = follows_a_result if mid_run is None else mid_run
            yield Message("tool" if in_a_turn else "user", _prompt_text(part.content))
        elif part.part_kind in _RESULTS:
            has_run = get(part, "outcome") != "denied"
            follows_a_result = has_run and get(part, "tool_name") not in output_tools
            text = get(part, "model_response_str", "model_response")()
            yield Message("tool", text, tool_call_id=get(part, "tool_call_id") or "")


def _prompt_text(content: object) -> str:
    if isinstance(content, str):
        return content
    texts = (p.content if get(p, "kind") == "text-content" else p for p in items(content))
    return "\n".join(text for text in texts if isinstance(text, str))


def _read_response(response: Any, output_tools: Container[str]) -> Message:
    texts = [part.content for part in response.parts if part.part_kind == "text"]
    calls = []
    for part in (part for part in response.parts if part.part_kind == "tool-call"):
        if part.tool_name in output_tools:
            texts.append(arguments_of(part.args))
        else:
            calls.append(ToolCall(part.tool_name, arguments_of(part.args), part.tool_call_id))
    return Message("assistant", "\n".join(texts), tuple(calls))


def _read_result(call: Call, response: Any, reply: Reply) -> None:
    if get(response, "state") in (None, "complete"):
        reply.replace(_read_response(response, _output_tools(call)))
        for part in response.parts:
            if part.part_kind == "builtin-tool-call":
                arguments = arguments_of(part.args)
                reply.add_built_in(ToolCall(part.tool_name, arguments, part.tool_call_id))
        reason = get(response, "finish_reason")
        # The call may be to an output tool, which is then no call that the reply hides.
        has_call = any(part.part_kind == "tool-call" for part in response.parts)
        reply.set_stop_reason("stop" if has_call and reason in (None, "tool_call") else reason)
        reply.set_usage(response.usage)


def _read_stream(call: Call, stream: Any, reply: Reply) -> None:
    response = stream.get()
    if get(response, "state", "finish_reason"):  # Else an older version's, and left unfinished.
        _read_result(call, response, reply)


ADAPTER = Adapter(
    "pydantic_ai",
    "pydantic-ai-slim",
    tuple(
        PatchPoint(
            f"pydantic_ai.models.{module}",
            f"{model}.{method}",
            shape,
            _offers_tools,
            _read_request,
            read_reply,
            delivery,
        )
        for module, model in (name.split(".") for name in _MODELS)
        for method, shape, read_reply, delivery in (
            ("request", Shape.COROUTINE, _read_result, Delivery),
            ("request_stream", Shape.ASYNC_CONTEXT, _read_stream, Entered),
        )
    ),
)
