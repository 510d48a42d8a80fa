"""Sends a record everywhere that it goes: the span, the log file, the metrics and listeners."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.metrics import MeterProvider, get_meter_provider
from opentelemetry.trace import Span, StatusCode, TracerProvider

from runnerup.settings import Settings
from runnerup.support.diagnostics import Guard, HostGuard
from runnerup.telemetry import log_file, names
from runnerup.telemetry.attributes import span_attributes
from runnerup.telemetry.batch_budget import BatchBudget, encoded_size
from runnerup.telemetry.content import content_attributes, review_content
from runnerup.telemetry.conversation_id import exported_conversation
from runnerup.telemetry.late_start import can_start_late
from runnerup.telemetry.masks import Masks, read_masks
from runnerup.telemetry.metrics import Metrics
from runnerup.telemetry.record import Record
from runnerup.telemetry.review_record import ReviewRecord, review_attributes
from runnerup.version import __version__

listeners: list[Callable[[Record], None]] = []
"""How commands see decisions. Each is called on the recorder's thread, before the span ends."""
review_listeners: list[Callable[[ReviewRecord], None]] = []


class FallbackProviders:
    """Set up by `runnerup run`. Made global, they would lock out the application's own."""

    tracer_provider: TracerProvider | None = None
    meter_provider: MeterProvider | None = None


_TRACING = HostGuard("a sampler, span processor or exporter")
_METERING = HostGuard("the meter provider")
_FLUSH_MILLISECONDS = 5000
_budget = BatchBudget()  # One for the process, as successive emitters may share a batch.
_AT_START = {names.SPAN_KIND: names.DECISION_KIND}


class Emitter:
    """Starts spans, if need be on the caller's thread, and emits records on the recorder's."""

    def __init__(
        self,
        tracer_provider: TracerProvider | None,
        meter_provider: MeterProvider | None,
        masks: Masks | None = None,
    ) -> None:
        self._tracer_provider = tracer_provider
        self._meter_provider = meter_provider
        self._tracer_of: tuple[TracerProvider, trace.Tracer] | None = None
        self.masks = masks or read_masks()

    @cached_property
    def metrics(self) -> Metrics:
        # Made at first use, since `runnerup run` sets its meter provider up late.
        return Metrics(self._meter_provider or FallbackProviders.meter_provider)

    @property
    def tracer_provider(self) -> TracerProvider:
        if self._tracer_provider:
            return self._tracer_provider
        provider = trace.get_tracer_provider()
        is_unset = isinstance(provider, trace.ProxyTracerProvider)
        return (is_unset and FallbackProviders.tracer_provider) or provider

    @property
    def _tracer(self) -> trace.Tracer:
        """Of the provider in force, since the application may set its own at any time."""
        provider, known = self.tracer_provider, self._tracer_of
        if known is None or known[0] is not provider:
            known = self._tracer_of = (provider, provider.get_tracer(names.SCOPE, __version__))
        return known[1]

    @property
    def meter_provider(self) -> MeterProvider:
        return self._meter_provider or FallbackProviders.meter_provider or get_meter_provider()

    def can_start_late(self, parent: trace.SpanContext) -> bool:
        with _TRACING:
            return can_start_late(self._tracer, parent)
        return False

    def start_span(self, context: Context, start_ns: int, name: str = names.SPAN) -> Span | None:
        """`None` if the host's tracing is broken."""
        with _TRACING:
            return self._tracer.start_span(name, context, attributes=_AT_START, start_time=start_ns)
        return None

    def force_flush(self) -> None:
        for provider in (
            self.tracer_provider,
            FallbackProviders.tracer_provider,
            self.meter_provider,
        ):
            if flush := getattr(provider, "force_flush", None):
                with HostGuard("flushing a provider"):
                    flush(_FLUSH_MILLISECONDS)

    def has_other_destination(self, settings: Settings) -> bool:
        """Whether a decision would be seen anywhere, given that its span is not recorded."""
        has_meters = not type(self.meter_provider).__module__.startswith("opentelemetry.metrics")
        return bool(settings.log or listeners or has_meters)

    def emit(self, record: Record, span: Span, context: Context) -> None:
        attributes = span_attributes(record, context)
        for listener in listeners:
            with Guard("showing a decision"):
                listener(record)
        with _METERING:
            self.metrics.count(record)
        with Guard("writing the log"):
            self._log(record, attributes, partial(content_attributes, record), span, context)
        if span.is_recording():
            attributes[names.CONVERSATION] = exported_conversation(record.plan, self.masks, context)
            span.set_attributes(self._within_budget(record, attributes))
            _end(span, record)

    def emit_review(self, record: ReviewRecord, span: Span, context: Context) -> None:
        attributes = review_attributes(record, context)
        for listener in review_listeners:
            with Guard("showing a review"):
                listener(record)
        with _METERING:
            self.metrics.count_review(record)
        with Guard("writing the log"):
            self._log(record, attributes, partial(review_content, record), span, context)
        if span.is_recording():
            plan, other_bytes = record.plan, encoded_size(attributes)
            attributes[names.REVIEW_CONVERSATION] = exported_conversation(plan, self.masks, context)
            with_text, room = plan.settings.capture_content == "true", _budget.room(other_bytes)
            content = review_content(record, self.masks, with_text=with_text, room=room)
            _budget.spend(other_bytes, encoded_size(content))
            span.set_attributes(attributes | content)
            _end(span, record)

    def _within_budget(self, record: Record, attributes: dict[str, Any]) -> dict[str, Any]:
        """In a burst, a long list of writes keeps only the tools that were picked or called."""
        fixed = attributes.copy()
        writes = {names.WRITES: fixed.pop(names.WRITES)}
        other_bytes = encoded_size(fixed)
        room, cut = _budget.room(other_bytes), []
        if 2 * encoded_size(writes) > room:
            at_issue = {fixed.get(names.CHOICE), *fixed.get(names.CALLED, ())}
            writes = {names.WRITES: [tool for tool in writes[names.WRITES] if tool in at_issue]}
            cut = ["writes"]
        with_text = record.plan.settings.capture_content == "true"
        room -= encoded_size(writes)
        content = writes | content_attributes(record, self.masks, with_text=with_text, room=room)
        if cut:
            content[names.CONTENT_CUT] = [*content.get(names.CONTENT_CUT, ()), *cut]
        _budget.spend(other_bytes, encoded_size(content))
        return fixed | content

    def _log(
        self,
        record: Record | ReviewRecord,
        attributes: dict[str, Any],
        content: Callable[..., dict[str, Any]],
        span: Span,
        context: Context,
    ) -> None:
        if not record.plan.settings.log:
            return
        with_text = record.plan.settings.capture_content != "false"
        resource = getattr(span, "resource", None)
        line = log_file.log_line(
            record,
            attributes | content(self.masks, with_text=with_text),
            span.get_span_context(),
            trace.get_current_span(context).get_span_context(),
            resource.attributes if resource else self._default_resource,
        )
        log_file.append(record.plan.settings.log, line)

    @cached_property
    def _default_resource(self) -> Mapping[str, Any]:
        # Not `Resource.create`, whose thread pool refuses work once the interpreter is exiting.
        from opentelemetry.sdk.resources import OTELResourceDetector

        return OTELResourceDetector().detect().attributes


def _end(span: Span, record: Record | ReviewRecord) -> None:
    if record.error:
        span.set_status(StatusCode.ERROR, str(record.error))
    else:
        span.set_status(StatusCode.OK)
    with _TRACING:
        span.end(record.end_ns)
