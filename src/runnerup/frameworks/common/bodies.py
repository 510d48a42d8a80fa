"""A request that is already in a provider's wire format, as the SDKs and litellm hold it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.providers import anthropic, chat_completions, responses
from runnerup.formats.reply import Reply
from runnerup.formats.tools import Choice, read_choice_among, read_tools
from runnerup.frameworks.common import forcing, harmless
from runnerup.frameworks.common.parents import llm_spans_parent
from runnerup.runtime.adapter import Call, ChatRequest, ServerHistory
from runnerup.selection import Message, Step

_UNSET = ("NotGiven", "Omit")
_LISTS = ("tools", "messages", "input", "system")


@dataclass(frozen=True, slots=True)
class Api:
    dialect: forcing.Dialect
    read_conversation: Callable[[Mapping[str, Any]], tuple[Message, ...]]
    read_reply: Callable[[object, Reply], None]
    harmless: harmless.Harmless


CHAT_COMPLETIONS = Api(
    forcing.OPENAI_CHAT,
    chat_completions.read_conversation,
    chat_completions.read_reply,
    harmless.Harmless(harmless.CHAT_COMPLETIONS),
)
RESPONSES = Api(
    forcing.OPENAI_RESPONSES,
    responses.read_conversation,
    responses.read_reply,
    harmless.Harmless(harmless.RESPONSES),
)
MESSAGES = Api(
    forcing.ANTHROPIC,
    anthropic.read_conversation,
    anthropic.read_reply,
    harmless.Harmless(harmless.MESSAGES),
)


def merged(*layers: object) -> dict[str, Any]:
    """The parameters as they will be sent: later layers win, and placeholders are unset."""
    body: dict[str, Any] = {}
    for layer in layers:
        body.update(layer if isinstance(layer, Mapping) else ())
    for name in _LISTS:
        if isinstance(value := body.get(name), Collection) and not isinstance(value, str | list):
            body[name] = list(value)  # A deque, or a dict's values. Never an iterator.
    return {name: value for name, value in body.items() if type(value).__name__ not in _UNSET}


def asks_for_no_reply(body: Mapping[str, Any]) -> bool:
    """Warming a cache and compacting both send the tools, but the chat model chooses nothing."""
    return bool(
        body.get("max_tokens") == 0
        or body.get("compaction")
        or get(body.get("prompt_cache_options"), "prewarm")
        or any(get(item, "type") == "compaction_trigger" for item in items(body.get("input"))[-1:])
    )


def stored_responses(parameters: Mapping[str, Any]) -> ServerHistory:
    """The Responses API keeps every exchange unless it is told not to."""
    given = get(parameters, "conversation", "conversation_id")
    conversation = str(get(given, "id") or given or "")
    previous = str(parameters.get("previous_response_id") or conversation)
    return ServerHistory(previous, conversation, is_kept=parameters.get("store") is not False)


def _thread(body: Mapping[str, Any]) -> ServerHistory | None:
    """Anthropic's, which its `tool_runner` uses."""
    if thread := body.get("thread"):
        return ServerHistory(str(get(thread, "previous_message_id") or ""), includes_tools=True)
    return None


def read_body(
    api: Api, body: Mapping[str, Any], endpoint: str, with_choice: Callable[[Any], Call] | None
) -> ChatRequest | None:
    """`with_choice` copies the call with another `tool_choice`; without it, we only observe."""
    current = body.get("tool_choice")
    offer, choice = read_choice_among(read_tools(body.get("tools")), current)
    if asks_for_no_reply(body):
        return None
    if any(isinstance(body.get(name), Iterator) for name in _LISTS):
        return None  # Reading an iterator would leave nothing for the provider.
    conversation, is_responses = body.get("conversation"), api.dialect is forcing.OPENAI_RESPONSES
    request = ChatRequest(
        Step(api.read_conversation(body), offer.tools, tool_required=choice is Choice.SOME_TOOL),
        str(body.get("model") or ""),
        endpoint,
        is_fixed=choice is Choice.FIXED,
        parent=llm_spans_parent(),
        thread_id=get(conversation, "id") or conversation,
        temperature=body.get("temperature"),
        alternatives=body.get("n"),
        server_history=stored_responses(body) if is_responses else _thread(body),
    )
    if with_choice and offer.complete and not (is_responses and _has_free_form_tools(body)):
        request.forcing = forcing.forcing_of(
            api.dialect,
            request.chat_model,
            body,
            lambda name: with_choice(api.dialect.tool_choice(name, current)),
            api.harmless.check(body, get(body, "messages", "input")),
        )
    return request


def _has_free_form_tools(body: Mapping[str, Any]) -> bool:
    """They are named in another way."""
    return any(get(tool, "type") == "custom" for tool in items(body.get("tools")))
