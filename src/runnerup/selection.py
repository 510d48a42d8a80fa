"""The vocabulary of a tool selection. Imports nothing of ours."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Protocol

NO_TOOL = "(none)"
"""How "no tool" is spelled on spans and in files. In Python it is `None`."""

Role = Literal["system", "user", "assistant", "tool"]


def option_name(option: str | None) -> str:
    return NO_TOOL if option is None else option


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The JSON Schema of its arguments."""
    read_only: bool | None = None
    """Whether it changes nothing, where the framework or an MCP server says so."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: str = "{}"
    """JSON, as the chat model wrote it."""
    id: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    content: str = ""
    """Text only: images and files are left out."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""


@dataclass(frozen=True, slots=True)
class Step:
    """One point at which an agent chooses: the conversation so far and the tools on offer."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...]
    tool_required: bool = False

    @property
    def options(self) -> tuple[str | None, ...]:
        """The tool names in the caller's order, then `None` unless a tool is required."""
        names = [tool.name for tool in self.tools]
        return tuple(names) if self.tool_required else (*names, None)

    @property
    def user_text(self) -> str:
        """The latest user message."""
        return next((m.content for m in reversed(self.messages) if m.role == "user"), "")

    @property
    def turn(self) -> tuple[Message, ...]:
        """What has happened since the latest user message."""
        for position in range(len(self.messages), 0, -1):
            if self.messages[position - 1].role == "user":
                return self.messages[position:]
        return self.messages

    @property
    def index(self) -> int:
        """Chat calls since the latest user message."""
        return [message.role for message in self.turn].count("assistant")

    @property
    def is_opening(self) -> bool:
        """Whether one user message is all that has been said, instructions aside."""
        return [m.role for m in self.messages if m.role != "system"] == ["user"]


@dataclass(frozen=True, slots=True)
class Decision:
    """A pick, a probability for each option, and one confidence. `None` stands for no tool."""

    choice: str | None
    confidence: float
    probabilities: Mapping[str | None, float]
    _: KW_ONLY
    model_name: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    probability_source: str | None = None
    """For a chat model, `logprobs` or `stated`."""

    @classmethod
    def from_probabilities(cls, probabilities: Mapping[str | None, float]) -> Decision:
        """Pick the most probable option, with confidence 0 at a tie of all and 1 at certainty."""
        choice = max(probabilities, key=probabilities.__getitem__)
        count, top = len(probabilities), probabilities[choice]
        confidence = (count * top - 1) / (count - 1) if count > 1 else 1.0
        return cls(choice, min(max(confidence, 0.0), 1.0), probabilities)


class DecisionModel(Protocol):
    """What `RUNNERUP_MODEL=python:module:object` names. Called from several threads at once."""

    def decide(self, step: Step) -> Decision: ...


@dataclass(frozen=True, slots=True)
class Write:
    """One call to review, with all that came before it and nothing that came after."""

    step: Step
    reply: Message
    """The chat model's message, up to and including the call."""
    lacks_history: bool = False
    """The chat model saw earlier messages than the step has."""

    @classmethod
    def of(cls, step: Step, reply: Message, position: int, *, lacks_history: bool = False) -> Write:
        up_to = Message(reply.role, reply.content, reply.tool_calls[: position + 1])
        return cls(step, up_to, lacks_history)

    @property
    def call(self) -> ToolCall:
        return self.reply.tool_calls[-1]

    @property
    def conversation(self) -> tuple[Message, ...]:
        lead = Message(self.reply.role, self.reply.content, self.reply.tool_calls[:-1])
        return (
            (*self.step.messages, lead) if lead.content or lead.tool_calls else self.step.messages
        )


@dataclass(frozen=True, slots=True)
class Review:
    """A reviewer's probability, from 0 to 1, that a call is wrong, and one sentence on why."""

    doubt: float
    reason: str = ""
    _: KW_ONLY
    model_name: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class ReviewOutcome(StrEnum):
    TIMEOUT = "timeout"
    ERROR = "error"
    OBSERVED = "observed"
    PASSED = "passed"
    HELD = "held"
    INSISTED = "insisted"


class Outcome(StrEnum):
    TIMEOUT = "timeout"
    REFUSAL = "refusal"
    ERROR = "error"
    CIRCUIT_OPEN = "circuit_open"
    OVERLOADED = "overloaded"
    OBSERVED = "observed"
    BLOCKED = "blocked"
    LOADING = "loading"
    CONFIRMED = "confirmed"
    BELOW_THRESHOLD = "below_threshold"
    NO_TOOL = "no_tool"
    NEVER_FORCE = "never_force"
    WRITES = "writes"
    ALREADY_CALLED = "already_called"
    REJECTED = "rejected"
    FORCED = "forced"
    REDONE = "redone"


class Point(StrEnum):
    TOOL = "tool"
    ROUTER = "router"
    SHORTLIST = "shortlist"


class Place(NamedTuple):
    """Where a choice is made."""

    point: str = Point.TOOL.value
    agent: str = ""
    """The agent or graph node, where the framework names it."""
    picks_several: bool = False
    """A router that may take several routes, so that no one pick can spare its chat call."""


ANY_CHAT_CALL = Place()


class Blocker(StrEnum):
    CALLER_CHOICE = "caller_choice"
    LATER_STEP = "later_step"
    UNSUPPORTED = "unsupported"
    UNFITTED = "unfitted"


class Arm(StrEnum):
    GATED = "gated"
    CONTROL = "control"


class DecisionError(Exception):
    """No usable decision. The message is always our own words: no key and no user text."""

    def __init__(
        self,
        message: str,
        *,
        outcome: Outcome = Outcome.ERROR,
        error_type: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.outcome = outcome
        self.error_type = error_type or outcome.value
        self.retry_after = retry_after


class UsageError(ValueError):
    """A user's mistake. Commands print the message as one line and exit with status 2."""
