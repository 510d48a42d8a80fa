"""What a convention's reader makes of a span: a chat call, or the reason why there is none."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import joined
from runnerup.formats.reply import Reply
from runnerup.formats.smolagents import restore_calls
from runnerup.formats.tools import Choice, Offer, read_choice_among, read_tools
from runnerup.frameworks.common import forcing
from runnerup.records.traces.spans import Span, decoded
from runnerup.selection import Message, Place, Step, ToolCall

REDACTED = "__REDACTED__"
_CALL_AS_TEXT = "ResponseFunctionToolCall("  # Some instrumentors record only a call's `repr`.
_CHOICE_WORDS = ("auto", "any", "required", "none")
# Instrumentors record much that was never sent, so the adapters' lists of harmless fields would
# rule out ordinary calls. These say that the server holds history or tools.
_ON_THE_SERVER = (
    *("previous_response_id", "use_previous_response_id", "previous_interaction_id", "thread"),
    *("conversation", "conversation_id", "prompt", "cached_content", "background"),
    *("mcp_servers", "built_in_tools", "web_search_options"),
)


class Skip(StrEnum):
    """In the order of how much each tells, since two conventions may both fail to read a span."""

    ATTRIBUTES_DROPPED = "attributes_dropped"
    VALUE_CUT = "value_cut"
    HISTORY_MISSING = "history_missing"
    FIXED_CHOICE = "fixed_choice"
    NO_TOOLS = "no_tools"
    NOTHING_SAID = "nothing_said"
    MALFORMED = "malformed"
    CONTENT_HIDDEN = "content_hidden"
    DECISION_WITHOUT_CONTENT = "decision_without_content"
    SAMPLED_OUT = "sampled_out"


@dataclass(frozen=True, slots=True)
class EarlierDecision:
    """What a decision span of ours knows of its call, whether or not it has the text."""

    conversation: str
    step_index: int
    own_pick: Message | None
    """Names only. `None` where the gate forced the call, or the chat model did not answer."""
    place: Place


@dataclass(frozen=True, slots=True)
class ChatCall:
    step: Step
    reply: Message | None
    chat_model: str
    forcible: bool
    """Whether a gate could have acted, as far as the span shows."""
    earlier: EarlierDecision | None = None


def chat_call(
    messages: Sequence[Message],
    offer: Offer,
    reply: Message | None,
    chat_model: object,
    parameters: object = None,
) -> ChatCall | Skip:
    """Applies the rules by which live observation takes or leaves a call."""
    parameters = parameters if isinstance(parameters, Mapping) else {}
    offer, choice = read_choice_among(offer, _tool_choice(parameters, offer))
    if any(message.content == REDACTED for message in messages) or not _has_text(messages):
        return Skip.CONTENT_HIDDEN
    if not (offer.tools or offer.complete):  # Only the provider's own.
        return Skip.NO_TOOLS
    step = Step(
        _with_unseen_calls(restore_calls(tuple(messages))), offer.tools, choice is Choice.SOME_TOOL
    )
    if choice is Choice.FIXED or (step.tools and len(step.options) < 2):
        return Skip.FIXED_CHOICE
    model = str(chat_model or parameters.get("model") or "")
    sees_all = offer.complete and not any(map(parameters.get, _ON_THE_SERVER))
    forcible = sees_all and forcing.takes_a_force(forcing.BY_NAME, model, parameters)
    if reply and reply.content == REDACTED:
        reply = replace(reply, content="")
    return ChatCall(step, reply, model, forcible)


def _tool_choice(parameters: Mapping[str, Any], offer: Offer) -> object:
    config = get(parameters, "toolConfig", "tool_config")
    config = config or get(parameters.get("config"), "tool_config")
    if get(config, "function_calling_config", "functionCallingConfig"):
        return config
    choice = decoded(get(parameters, "tool_choice", "toolChoice") or get(config, "toolChoice"))
    known = (*_CHOICE_WORDS, *(tool.name for tool in offer.tools))
    # An unset parameter may have been recorded as text, such as "null" or "NOT_GIVEN".
    return None if isinstance(choice, str) and choice not in known else choice


def _has_text(messages: Sequence[Message]) -> bool:
    return any(message.content for message in messages)


def _with_unseen_calls(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Each result follows a call, even where the server holds it or the span leaves it out."""
    whole: list[Message] = []
    for message in messages:
        if message.role == "tool" and not (whole and whole[-1].role in ("assistant", "tool")):
            whole.append(Message("assistant"))
        whole.append(message)
    return tuple(whole)


def with_whole_replies(messages: Sequence[Message]) -> list[Message]:
    """Instrumentors list a Responses reply's reasoning, text and calls as a message each.

    Two texts in a row stay apart, as they may be two agents' replies.
    """
    whole: list[Message] = []
    for message in messages:
        last = whole[-1] if whole else None
        in_a_row = last and last.role == message.role == "assistant"
        if last and in_a_row and (last.tool_calls or message.tool_calls or not last.content):
            whole[-1] = joined([last, message])
        else:
            whole.append(message)
    return whole


def reply_of(
    outputs: Sequence[Message],
    stop_reason: object = None,
    choices: object = 1,
    built_ins: Iterable[ToolCall | None] = (),
) -> Message | None:
    """The outputs as one message, if they show what was chosen. Of several choices, the first."""
    if not outputs or any(_CALL_AS_TEXT in output.content for output in outputs):
        return None
    parts = outputs if str(choices or 1) == "1" else outputs[:1]
    reply = Reply()
    reply.replace(replace(joined(parts), role="assistant"))
    for call in built_ins:
        reply.add_built_in(call)
    reply.set_stop_reason(stop_reason)
    return reply.message()


class CutShort(Exception):
    """A JSON attribute lost its end to a limit on the length of values."""


def whole_json(value: object) -> Any:
    """Like `decoded`, for an attribute that has to be JSON if it is there at all."""
    found = decoded(value)
    if isinstance(found, str) and found.lstrip().startswith(("{", "[")):
        raise CutShort
    return found


def offer_of(definitions: object) -> Offer:
    """From a list of definitions, either of which may be JSON text."""
    if isinstance(definitions, str):
        return _remembered_offer(definitions)
    if definitions and all(isinstance(one, str) for one in items(definitions)):
        return _remembered_offer(tuple(items(definitions)))
    return _offer(definitions)


def _offer(definitions: object) -> Offer:
    return read_tools([whole_json(one) for one in items(whole_json(definitions))])


# An agent sends the same tools with every call, and they are most of its text.
_remembered_offer = lru_cache(maxsize=64)(_offer)


def missing(span: Span, otherwise: Skip) -> Skip:
    """Why an attribute is not there."""
    return Skip.ATTRIBUTES_DROPPED if span.dropped else otherwise
