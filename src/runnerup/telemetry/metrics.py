"""The metrics. Every label's values come from a small fixed set."""

from __future__ import annotations

from typing import Literal

from opentelemetry.metrics import MeterProvider, get_meter

from runnerup.selection import Outcome
from runnerup.telemetry import names
from runnerup.telemetry.record import Record
from runnerup.version import __version__

SkipReason = Literal["fixed_choice", "sample_rate", "unsampled_trace", "overloaded"]

# Always present and always a string: Prometheus wants one set of labels for a metric.
_AGREED = {True: "true", False: "false", None: "unknown"}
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

    def skip(self, reason: SkipReason) -> None:
        self.last_skip = reason
        self._skipped.add(1, {"reason": reason})

    def count(self, record: Record) -> None:
        framework = {"framework": record.plan.framework}
        labels = {**framework, "mode": record.plan.settings.mode, "outcome": record.outcome.value}
        self._decisions.add(1, {**labels, "agreed": _AGREED[record.agreed]})
        if record.outcome not in _NEVER_ASKED:
            self._duration.record(record.seconds, framework)
        if (probability := record.called_probability) is not None:
            self._called_probability.record(probability, framework)
        if decision := record.decision:
            self._confidence.record(decision.confidence, framework)
            for kind, count in ("input", decision.input_tokens), ("output", decision.output_tokens):
                if count:
                    self._tokens.add(count, {"type": kind})
