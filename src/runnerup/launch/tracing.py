"""Tracing for a program that may or may not go on to set up its own.

OpenTelemetry takes one global provider and refuses a second, so setting ours would lock the
application's out. Ours only stands in: it serves the global tracers while no provider is set.
"""

from __future__ import annotations

import gc
from functools import cache
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from runnerup.formats.fields import is_a
from runnerup.launch import propagation
from runnerup.launch.exporting import DeferredProcessor
from runnerup.runtime.recording.recorder import on_first_use
from runnerup.settings import without_secrets
from runnerup.support.diagnostics import warn
from runnerup.telemetry import names, otlp
from runnerup.telemetry.emitter import FallbackProviders, listeners

_SHARED = (
    "the program's tracer provider has no OTLP exporter, so one was added. All of that provider's "
    "spans now go to {}. Set OTEL_TRACES_EXPORTER=none to prevent that."
)


def set_up() -> None:
    stand_in = TracerProvider()
    FallbackProviders.tracer_provider = stand_in
    _serve_global_tracers(stand_in)
    for name, make_exporter in otlp.span_exporters().items():
        processor = DeferredProcessor(make_exporter)
        stand_in.add_span_processor(processor)
        on_first_use.append(processor.start)
        if name == otlp.OTLP:
            _share_with_the_programs_provider(processor)


def _serve_global_tracers(stand_in: TracerProvider) -> None:
    proxy: Any = trace.ProxyTracer
    own_choice = proxy._tracer.fget

    @cache
    def tracer_named(name: str, version: str | None) -> trace.Tracer:
        tracer = stand_in.get_tracer(name, version)
        return tracer if name == names.SCOPE else propagation.keep_out_of_requests(tracer)

    def choose(self: Any) -> Any:
        tracer = own_choice(self)
        if tracer is not self._noop_tracer:
            return tracer
        return tracer_named(self._instrumenting_module_name, self._instrumenting_library_version)

    proxy._tracer = property(choose)


def _share_with_the_programs_provider(processor: SpanProcessor) -> None:
    """Export an application's own provider over OTLP too, unless it already does."""
    notice = _SHARED.format(without_secrets(otlp.endpoint()))

    @cache
    def share(provider: object) -> None:
        if isinstance(provider, TracerProvider) and not _exports_otlp(provider, set()):
            provider.add_span_processor(processor)
            warn("shared exporter", notice, once=True)

    listeners.append(lambda _: share(trace.get_tracer_provider()))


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
