"""Tracing for a program that may or may not go on to set up its own.

OpenTelemetry takes one global provider and refuses a second, so setting ours would lock the
application's out. Ours only stands in: it serves the global tracers while no provider is set.
"""

from __future__ import annotations

import gc
from functools import cache
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from runnerup.formats.fields import is_a
from runnerup.telemetry import otlp
from runnerup.telemetry.emitter import FallbackProviders, listeners


def set_up() -> None:
    stand_in = TracerProvider()
    if exporter := otlp.span_exporter():
        processor = BatchSpanProcessor(exporter)
        stand_in.add_span_processor(processor)
        share = cache(lambda provider: _share(processor, provider))
        listeners.append(lambda _: share(trace.get_tracer_provider()))
    FallbackProviders.tracer_provider = stand_in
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
    if isinstance(provider, TracerProvider) and not _exports_otlp(provider, set()):
        provider.add_span_processor(processor)


def _exports_otlp(part: object, seen: set[int]) -> bool:
    """Looks inside wrappers: one may filter or redact spans, which a second exporter would undo."""
    if id(part) in seen:
        return False
    seen.add(id(part))
    if is_a(part, "OTLPSpanExporter"):
        return True
    if isinstance(part, dict):
        held = list(part.values())
    elif isinstance(part, list | tuple):
        held = list(part)
    elif any(hasattr(type(part), method) for method in ("shutdown", "export", "on_end")):
        held = gc.get_referents(part)  # Its attributes, be they in slots or in a dict.
    else:
        return False
    return any(_exports_otlp(inner, seen) for inner in held)
