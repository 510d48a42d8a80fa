"""The entry point: settings in, adapters installed as their frameworks are imported."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any

import wrapt

from runnerup.frameworks import ADAPTERS
from runnerup.frameworks.holds import HOLDERS
from runnerup.runtime import engine
from runnerup.runtime.intercept import shutdown
from runnerup.runtime.intercept.patching import patches_of
from runnerup.runtime.intercept.tool_runs import patches_of_holder
from runnerup.runtime.planning import checked_familiarity
from runnerup.settings import load_settings
from runnerup.support.diagnostics import Guard
from runnerup.telemetry.emitter import Emitter
from runnerup.telemetry.masks import read_masks
from runnerup.telemetry.otlp import warn_if_exporter_missing

_PATCHES = (
    *(patch for adapter in ADAPTERS for patch in patches_of(adapter)),
    *(patch for holder in HOLDERS for patch in patches_of_holder(holder)),
)
# What OpenTelemetry's loader and distros pass to every instrumentor.
_LOADER_KEYWORDS = (
    "skip_dep_check",
    "raise_exception_on_conflict",
    "logger_provider",
    "event_logger_provider",
)
_lock = threading.RLock()


class _PlainInstrumentor:
    """What `BaseInstrumentor` offers its users, for where its package is not installed."""

    _instance = None
    _is_instrumented_by_opentelemetry = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls._instance is None:
            cls._instance = object.__new__(cls)
        return cls._instance

    @property
    def is_instrumented_by_opentelemetry(self) -> bool:
        return self._is_instrumented_by_opentelemetry


# opentelemetry-instrumentation is not required: it pins the SDK's version exactly, so installing
# it can downgrade the application's.
try:
    from opentelemetry.instrumentation.instrumentor import BaseInstrumentor
except ImportError:
    if not TYPE_CHECKING:
        BaseInstrumentor = _PlainInstrumentor


def when_a_framework_is_imported(callback: Callable[[], object]) -> None:
    """Call back once, on the importing thread, or now if there is one already.

    By then the program has shown that it may need us, and has applied any of gevent's patches.
    """
    waiting = [callback]

    def call_once(_: object) -> None:
        with Guard("starting"):
            while waiting:
                waiting.pop()()

    for module in {point.module for adapter in ADAPTERS for point in adapter.points}:
        wrapt.register_post_import_hook(call_once, module)


def _read_variables_again(started: engine.Engine, keywords: dict[str, Any], config: object) -> None:
    """The program may have loaded a `.env` file since runnerup started."""
    with Guard("reading the settings"):
        started.settings, started.emitter.masks = load_settings(**keywords), read_masks(config)
    started.before_first_call = None  # Only now, so that no other thread runs ahead.


class RunnerupInstrumentor(BaseInstrumentor):
    """`runnerup.instrument()` as an OpenTelemetry instrumentor."""

    def instrumentation_dependencies(self) -> Collection[str]:
        return ()  # Any one framework will do, and each is patched only if it is imported.

    def instrument(self, **kwargs: Any) -> None:
        """Start, or take new settings if already started. Only a bad keyword raises."""
        tracer_provider = kwargs.pop("tracer_provider", None)
        meter_provider = kwargs.pop("meter_provider", None)
        config = kwargs.pop("config", None)
        keywords = {name: value for name, value in kwargs.items() if name not in _LOADER_KEYWORDS}
        settings, masks = load_settings(**keywords), read_masks(config)
        with _lock, Guard("starting"):
            started = engine.Engine(settings, Emitter(tracer_provider, meter_provider, masks))
            started.before_first_call = partial(_read_variables_again, started, keywords, config)
            engine.active = started
            self._is_instrumented_by_opentelemetry = True
            for patch in (*_PATCHES, *shutdown.PATCHES):
                patch.install()
            shutdown.drain_at_exit()
            if settings.gating:
                checked_familiarity(settings)
                if "skip_dep_check" in kwargs:  # A launcher, before the program's first line.
                    when_a_framework_is_imported(engine.preload)
                else:
                    engine.preload()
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
