"""Everything known of one finished selection."""

from __future__ import annotations

from dataclasses import dataclass

from runnerup.models import ModelInfo
from runnerup.selection import (
    NO_TOOL,
    Arm,
    Blocker,
    Decision,
    DecisionError,
    Message,
    Outcome,
    Step,
    spell,
)
from runnerup.settings import Settings


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    step: Step
    settings: Settings
    framework: str
    chat_model: str
    conversation: str
    arm: Arm | None
    blocked_by: Blocker | None
    model: ModelInfo
    model_identity: str
    decision: Decision | None
    error: DecisionError | None
    outcome: Outcome
    reply: Message | None
    """The chat model's message; `None` after an error or an abandoned stream."""
    chat_input_tokens: int | None
    chat_output_tokens: int | None
    start_ns: int
    end_ns: int

    @property
    def seconds(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9

    @property
    def called(self) -> list[str] | None:
        return None if self.reply is None else called_in(self.reply)

    @property
    def agreed(self) -> bool | None:
        if self.decision is None or self.reply is None:
            return None
        return spell(self.decision.choice) in called_in(self.reply)


def called_in(reply: Message) -> list[str]:
    return [call.name for call in reply.tool_calls] or [NO_TOOL]
