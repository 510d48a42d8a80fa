"""Everything known of one finished selection."""

from __future__ import annotations

from dataclasses import dataclass

from runnerup.models import ModelInfo
from runnerup.rules.plan import Plan
from runnerup.selection import (
    NO_TOOL,
    Decision,
    DecisionError,
    Message,
    Outcome,
    Point,
    option_name,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """Made on the recorder's thread, and read there by everything that it is emitted to."""

    plan: Plan
    model: ModelInfo
    model_identity: str
    result: Decision | DecisionError
    mode_outcome: Outcome
    """What the mode did. A failed decision's own outcome outranks it."""
    reply: Message | None
    """The chat model's message; `None` after an error or an abandoned stream."""
    chat_input_tokens: int | None
    chat_output_tokens: int | None
    """These two count every attempt."""
    chat_cache_read_tokens: int = 0
    chat_cache_write_tokens: int = 0
    """So do these, which are among the input tokens."""
    first_reply: Message | None = None
    """The reply that was discarded, where the call was redone."""
    discarded_input_tokens: int | None = None
    discarded_output_tokens: int | None = None
    start_ns: int
    end_ns: int
    loading_seconds: float | None = None
    """The part of that time that went on waiting for the decision model to load."""
    is_shortened: bool = False
    """The step lost most of its text, because too much was waiting to be recorded."""

    @property
    def decision(self) -> Decision | None:
        return self.result if isinstance(self.result, Decision) else None

    @property
    def error(self) -> DecisionError | None:
        return self.result if isinstance(self.result, DecisionError) else None

    @property
    def outcome(self) -> Outcome:
        return self.error.outcome if self.error else self.mode_outcome

    @property
    def seconds(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9

    @property
    def called(self) -> list[str] | None:
        return None if self.reply is None else called_in(self.reply)

    @property
    def is_shortlist(self) -> bool:
        """Its reply lists what was kept, which is no pick to agree or disagree with."""
        return self.plan.place.point == Point.SHORTLIST

    @property
    def called_probability(self) -> float | None:
        """What the decision model gave to the chat model's own first call."""
        own = self.first_reply or (None if self.mode_outcome is Outcome.FORCED else self.reply)
        if self.decision is None or own is None or self.is_shortlist:
            return None
        return self.decision.probabilities.get(own.tool_calls[0].name if own.tool_calls else None)

    @property
    def agreed(self) -> bool | None:
        if self.decision is None or self.reply is None or self.is_shortlist:
            return None
        return option_name(self.decision.choice) in called_in(self.reply)


def called_in(reply: Message) -> list[str]:
    return [call.name for call in reply.tool_calls] or [NO_TOOL]
