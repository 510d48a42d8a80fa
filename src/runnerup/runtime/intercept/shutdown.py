"""Records pending decisions before their provider shuts down, whoever shuts it down and when."""

from __future__ import annotations

import atexit
from typing import Any

from runnerup.runtime.adapter import Method
from runnerup.runtime.intercept import sigterm
from runnerup.runtime.intercept.patching import Patch
from runnerup.runtime.intercept.wrappers import as_function
from runnerup.runtime.recording.recorder import recorder
from runnerup.support.diagnostics import Guard


def _draining_first(original: Any) -> Method:
    def shutdown(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with Guard("flushing before shutdown"):
            owed = recorder.emitters_with_open_records()
            if any(self is each.tracer_provider or self is each.meter_provider for each in owed):
                recorder.drain()
        return as_function(original)(self, *args, **kwargs)

    return shutdown


PATCHES = (
    Patch("opentelemetry.sdk.trace", "TracerProvider.shutdown", _draining_first),
    Patch("opentelemetry.sdk.metrics", "MeterProvider.shutdown", _draining_first),
    sigterm.PATCH,
)


def remove_patches() -> None:
    """They stay while a decision is under way, since a shutdown often comes next."""
    if not recorder.emitters_with_open_records():
        for patch in PATCHES:
            patch.remove()


def drain_at_exit() -> None:
    """Exit handlers run last to first, so this precedes those of all providers made so far.

    A provider made later registers the patched `shutdown`.
    """
    atexit.unregister(recorder.drain)
    atexit.register(recorder.drain)
