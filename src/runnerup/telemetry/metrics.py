"""The metrics. Every label's values come from a small fixed set."""

from __future__ import annotations

from typing import Literal

from opentelemetry.metrics import Counter, MeterProvider, get_meter

from runnerup.selection import Decision, Outcome, Review
from runnerup.telemetry import names
from runnerup.telemetry.record import Record
from runnerup.telemetry.review_record import ReviewRecord
from runnerup.version import __version__

SkipReason = Literal["fixed_choice", "sample_rate", "unsampled_trace", "overloaded"]

# Always present and always a string: Prometheus wants one set of labels for a metric.
_TRUTH = {True: "true", False: "false", None: "unknown"}
_NEVER_ASKED = (Outcome.CIRCUIT_OPEN, Outcome.OVERLOADED)
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0)
_CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)


class Metrics:
    def __init__(self, provider: MeterProvider | None) -> None:
        self.last_skip: SkipReason | None = None
        meter = get_meter(names.SCOPE, __version__, provider)
        self._decisions = meter.create_counter(
            "tool_selection.decisions", "{decision}", "Tool selections recorded"
        )
        self._skipped = meter.create_counter(
            "tool_selection.skipped", "{call}", "Chat calls with tools that got no decision"
        )
        self._tokens = meter.create_counter(
            "tool_selection.tokens", "{token}", "Tokens that the decision model used"
        )
        self._duration = meter.create_histogram(
            "tool_selection.duration",
            "s",
            "Time to a decision",
            explicit_bucket_boundaries_advisory=_SECONDS,
        )
        self._confidence = meter.create_histogram(
            "tool_selection.confidence",
            "",
            "The decision model's confidence",
            explicit_bucket_boundaries_advisory=_CONFIDENCES,
        )
        self._called_probability = meter.create_histogram(
            names.CALLED_PROBABILITY,
            "",
            "The probability that the decision model gave to the chat model's own pick",
            explicit_bucket_boundaries_advisory=(0.01, 0.05, *_CONFIDENCES),
        )
        self._reviews = meter.create_counter("tool_review.reviews", "{review}", "Writes reviewed")
        self._review_tokens = meter.create_counter(
            "tool_review.tokens", "{token}", "Tokens that the reviewer used"
        )
        self._review_duration = meter.create_histogram(
            "tool_review.duration",
            "s",
            "Time to a review",
            explicit_bucket_boundaries_advisory=(0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 60.0),
        )

    def skip(self, reason: SkipReason) -> None:
        self.last_skip = reason
        self._skipped.add(1, {"reason": reason})

    def count(self, record: Record) -> None:
        framework = {"framework": record.plan.framework}
        labels = {**framework, "mode": record.plan.settings.mode, "outcome": record.outcome.value}
        self._decisions.add(1, {**labels, "agreed": _TRUTH[record.agreed]})
        if record.outcome not in _NEVER_ASKED:
            self._duration.record(record.seconds, framework)
        if (probability := record.called_probability) is not None:
            self._called_probability.record(probability, framework)
        if decision := record.decision:
            self._confidence.record(decision.confidence, framework)
            _count_tokens(self._tokens, decision)

    def count_review(self, record: ReviewRecord) -> None:
        framework, review = {"framework": record.plan.framework}, record.review
        labels = {
            **framework,
            "outcome": record.outcome.value,
            "doubted": _TRUTH[record.is_doubted],
        }
        self._reviews.add(1, labels)
        if not (record.error and record.error.outcome in _NEVER_ASKED):
            self._review_duration.record((record.end_ns - record.start_ns) / 1e9, framework)
        if review:
            _count_tokens(self._review_tokens, review)


def _count_tokens(counter: Counter, answer: Decision | Review) -> None:
    for kind, count in ("input", answer.input_tokens), ("output", answer.output_tokens):
        if count:
            counter.add(count, {"type": kind})
