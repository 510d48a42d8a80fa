"""Tracing for a program that may or may not go on to set up its own.

OpenTelemetry takes one global provider and refuses a second, so setting ours would lock the
application's out. Ours only stands in: it serves the global tracers while no provider is set.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from runnerup.formats.fields import get
from runnerup.telemetry import otlp
from runnerup.telemetry.emitter import StandIns, listeners


def set_up() -> None:
    stand_in = TracerProvider()
    if exporter := otlp.span_exporter():
        processor = BatchSpanProcessor(exporter)
        stand_in.add_span_processor(processor)
        share = cache(lambda provider: _share(processor, provider))
        listeners.append(lambda _: share(trace.get_tracer_provider()))
    StandIns.tracer_provider = stand_in
    _serve_global_tracers(stand_in)


def _serve_global_tracers(stand_in: TracerProvider) -> None:
    proxy: Any = trace.ProxyTracer
    own_choice = proxy._tracer.fget
    tracer_named = cache(stand_in.get_tracer)

    def choose(self: Any) -> Any:
        tracer = own_choice(self)
        if tracer is not self._noop_tracer:
            return tracer
        return tracer_named(self._instrumenting_module_name, self._instrumenting_library_version)

    proxy._tracer = property(choose)


def _share(processor: BatchSpanProcessor, provider: object) -> None:
    """Export an application's own provider over OTLP too, unless it already does."""
    if not isinstance(provider, TracerProvider):
        return
    for existing in get(provider._active_span_processor, "_span_processors") or ():
        ancestry = type(get(existing, "span_exporter")).__mro__
        if any(ancestor.__name__ == "OTLPSpanExporter" for ancestor in ancestry):
            return
    provider.add_span_processor(processor)
