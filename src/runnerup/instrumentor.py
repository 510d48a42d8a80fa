"""The entry point: settings in, adapters installed as their frameworks are imported."""

from __future__ import annotations

import threading
from collections.abc import Collection
from typing import Any

from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from runnerup.diagnostics import Guard
from runnerup.frameworks import ADAPTERS
from runnerup.runtime import engine
from runnerup.runtime.intercept import shutdown
from runnerup.runtime.intercept.patching import patches_of
from runnerup.settings import load_settings
from runnerup.telemetry.emitter import Emitter
from runnerup.telemetry.otlp import warn_if_exporter_missing

_PATCHES = tuple(patch for adapter in ADAPTERS for patch in patches_of(adapter))
# What OpenTelemetry's loader and distros pass to every instrumentor.
_LOADER_KEYWORDS = (
    "skip_dep_check",
    "raise_exception_on_conflict",
    "logger_provider",
    "event_logger_provider",
)
_lock = threading.RLock()


class RunnerupInstrumentor(BaseInstrumentor):
    """`runnerup.instrument()` as an OpenTelemetry instrumentor."""

    def instrumentation_dependencies(self) -> Collection[str]:
        return ()  # Any one framework will do, and each is patched only if it is imported.

    def instrument(self, **kwargs: Any) -> None:
        """Start, or take new settings if already started. Only a bad keyword raises."""
        tracer_provider = kwargs.pop("tracer_provider", None)
        meter_provider = kwargs.pop("meter_provider", None)
        settings = load_settings(**{k: v for k, v in kwargs.items() if k not in _LOADER_KEYWORDS})
        with _lock, Guard("starting"):
            engine.active = engine.Engine(settings, Emitter(tracer_provider, meter_provider))
            self._is_instrumented_by_opentelemetry = True
            for patch in (*_PATCHES, *shutdown.PATCHES):
                patch.install()
            shutdown.drain_at_exit()
            if settings.gating:
                engine.check_unfitted(settings)
            if settings.mode != "off":
                warn_if_exporter_missing()

    def uninstrument(self, **kwargs: Any) -> None:
        """Stop. Decisions that are under way still become spans."""
        with _lock:
            self._uninstrument()
            self._is_instrumented_by_opentelemetry = False

    def _uninstrument(self, **kwargs: Any) -> None:
        engine.active = None
        for patch in _PATCHES:
            patch.remove()
        shutdown.remove_patches()
