"""Which calls are reviewed, and whether a doubted one is held.

The chat model has the last word: a call that was held runs when it is sent again, and a turn has
at most two holds. Both are read from the conversation, so they hold across processes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runnerup.formats.fields import parsed
from runnerup.formats.reply import FINAL_ANSWER
from runnerup.rules.ruling import is_named
from runnerup.rules.writes import writes
from runnerup.selection import Message, Review, ReviewOutcome, Step, Tool, ToolCall
from runnerup.settings import Settings

MAX_HOLDS_IN_A_TURN = 2
OBJECTION_START = "This call was not run: an automatic review"
_WRAPPING_CHARACTERS = 100  # A framework may put a few words, or JSON, around a tool's error.


class Standing(NamedTuple):
    """What is known of a write before its review."""

    was_held: bool
    holds_in_turn: int

    @property
    def may_be_held(self) -> bool:
        return not self.was_held and self.holds_in_turn < MAX_HOLDS_IN_A_TURN


def is_reviewed(tool: Tool, settings: Settings) -> bool:
    if settings.review_tools:
        return is_named(tool.name, settings.review_tools)
    return writes(tool) and tool.name != FINAL_ANSWER


def reviewed_calls(step: Step, reply: Message, settings: Settings) -> list[int]:
    """The positions of those among a reply's calls. A tool that was not offered cannot run."""
    offered = {tool.name: tool for tool in step.tools}
    tools = enumerate(offered.get(call.name) for call in reply.tool_calls)
    return [position for position, tool in tools if tool and is_reviewed(tool, settings)]


def rule_on_write(standing: Standing, review: Review, threshold: float) -> ReviewOutcome:
    """For a write whose tool is waiting."""
    if standing.was_held:
        return ReviewOutcome.INSISTED
    if review.doubt < threshold:
        return ReviewOutcome.PASSED
    return ReviewOutcome.HELD if standing.may_be_held else ReviewOutcome.OBSERVED


def objection(reason: str) -> str:
    """What the chat model gets in place of a held call's result."""
    why = f' Its reason: "{reason}"' if reason else ""
    return (
        f"{OBJECTION_START} doubts that it is right, so nothing has changed.{why} The review can "
        "be mistaken, so check it against the conversation. Then correct the call, or ask the "
        "user. If the call was right, send it again unchanged, and it will run."
    )


def is_objection(result: str) -> bool:
    return OBJECTION_START in result[: _WRAPPING_CHARACTERS + len(OBJECTION_START)]


def held_calls(messages: Sequence[Message]) -> list[ToolCall]:
    return [call for call, result in _results(messages) if is_objection(result)]


def was_last_held(call: ToolCall, messages: Sequence[Message]) -> bool:
    """Whether this same call was held when it was last sent, be it before the user last spoke."""
    results = [result for earlier, result in _results(messages) if is_same(earlier, call)]
    return bool(results) and is_objection(results[-1])


def is_same(one: ToolCall, other: ToolCall) -> bool:
    """Whatever their ids, spacing and order of arguments."""
    return one.name == other.name and parsed(one.arguments) == parsed(other.arguments)


def _results(messages: Sequence[Message]) -> Iterator[tuple[ToolCall, str]]:
    """Each call with its result. Where ids are missing or alike, results come in order."""
    unanswered: list[ToolCall] = []
    for message in messages:
        if message.tool_calls:
            unanswered = list(message.tool_calls)
        elif message.role == "tool" and unanswered:
            named = (call for call in unanswered if call.id == message.tool_call_id)
            call = next(named, unanswered[0])
            unanswered.remove(call)
            yield call, message.content
