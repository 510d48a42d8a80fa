"""Everything known of one finished review, and its span's attributes, user text aside."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from opentelemetry.context import Context

from runnerup.models import ModelInfo
from runnerup.selection import Arm, DecisionError, Outcome, Review, ReviewOutcome, Step, Write
from runnerup.settings import Settings
from runnerup.telemetry import names
from runnerup.telemetry.attributes import shared_attributes, usage_attributes


@dataclass(frozen=True, slots=True)
class ReviewPlan:
    """All that is known of a write before the reviewer is asked."""

    write: Write
    settings: Settings
    framework: str
    conversation: str
    arm: Arm | None = None

    def without_conversation(self) -> ReviewPlan:
        return replace(self, write=replace(self.write, step=Step((), ())))


@dataclass(frozen=True, slots=True, kw_only=True)
class ReviewRecord:
    plan: ReviewPlan
    model: ModelInfo
    result: Review | DecisionError
    ruling: ReviewOutcome = ReviewOutcome.OBSERVED
    start_ns: int
    end_ns: int
    is_shortened: bool = False

    @property
    def review(self) -> Review | None:
        return self.result if isinstance(self.result, Review) else None

    @property
    def error(self) -> DecisionError | None:
        return self.result if isinstance(self.result, DecisionError) else None

    @property
    def is_doubted(self) -> bool | None:
        return self.review.doubt >= self.plan.settings.review_threshold if self.review else None

    @property
    def outcome(self) -> ReviewOutcome:
        if self.error is None or self.ruling is not ReviewOutcome.OBSERVED:
            return self.ruling
        is_late = self.error.outcome is Outcome.TIMEOUT
        return ReviewOutcome.TIMEOUT if is_late else ReviewOutcome.ERROR


def review_attributes(record: ReviewRecord, context: Context) -> dict[str, Any]:
    plan, call = record.plan, record.plan.write.call
    attributes = {
        **shared_attributes(record.model, record.error, context),
        names.REVIEW_TOOL: call.name,
        names.REVIEW_CALL_ID: call.id or None,
        names.REVIEW_OUTCOME: record.outcome.value,
        names.REVIEW_THRESHOLD: plan.settings.review_threshold,
        names.REVIEW_ARM: plan.arm and plan.arm.value,
        names.REVIEW_CONVERSATION: str(plan.conversation),
        names.REVIEW_FRAMEWORK: plan.framework,
    }
    if review := record.review:
        attributes |= usage_attributes(review, record.model.name)
        attributes[names.REVIEW_DOUBT] = review.doubt
    return {name: value for name, value in attributes.items() if value is not None}
