"""Exports runnerup's own spans, from a program that may or may not set up tracing itself.

OpenTelemetry takes one global provider and refuses a second, so ours is never made global. That
also leaves the program's other tracers dormant, and they may record prompts.
"""

from __future__ import annotations

import gc

from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from runnerup.formats.fields import is_a
from runnerup.launch.exporting import OwnSpanProcessor
from runnerup.runtime.recording.recorder import on_first_use
from runnerup.telemetry import otlp
from runnerup.telemetry.emitter import FallbackProviders, listeners, review_listeners


def set_up() -> None:
    provider = FallbackProviders.tracer_provider = TracerProvider()
    for name, make_exporter in otlp.span_exporters().items():
        processor = OwnSpanProcessor(make_exporter)
        provider.add_span_processor(processor)
        on_first_use.append(processor.start)
        if name == otlp.OTLP:
            _share_with_the_programs_provider(processor)


def _share_with_the_programs_provider(processor: SpanProcessor) -> None:
    """Decisions go to a program's own provider, and must still reach the endpoint, once."""
    first_seen: dict[object, object] = {}

    def share(_: object) -> None:
        provider = trace.get_tracer_provider()
        # Decisions and reviews are emitted on two threads, and `setdefault` settles their race.
        is_new = first_seen.setdefault(provider, mark := object()) is mark
        if is_new and isinstance(provider, TracerProvider) and not _exports_otlp(provider, set()):
            provider.add_span_processor(processor)

    listeners.append(share)
    review_listeners.append(share)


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
