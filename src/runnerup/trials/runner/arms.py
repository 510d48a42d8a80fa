"""Holds a whole worker process to one arm, so that the agent's own threads are in it too."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Span

from runnerup.instrumentor import RunnerupInstrumentor
from runnerup.runtime import engine
from runnerup.runtime.engine import Engine
from runnerup.runtime.loop_guard import LoopGuard
from runnerup.selection import DecisionError, UsageError
from runnerup.settings import FALLBACK, Settings, parse_keywords, read_settings
from runnerup.telemetry import names
from runnerup.telemetry.emitter import Emitter
from runnerup.telemetry.masks import read_masks
from runnerup.trials.runner.modes import MODES


class _Unsampled(Emitter):
    """Where the agent's sampler drops a trace, the decision is made all the same."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        super().__init__(
            keywords.get("tracer_provider"),
            keywords.get("meter_provider"),
            read_masks(keywords.get("config")),
        )
        self._unexported = Emitter(TracerProvider(ALWAYS_ON, shutdown_on_exit=False), None)

    def start_span(self, context: Context, start_ns: int, name: str = names.SPAN) -> Span | None:
        span = super().start_span(context, start_ns, name)
        if span is not None and span.is_recording():
            return span
        return self._unexported.start_span(context, start_ns, name)


class Arms:
    """One engine an arm, so that a refusal or an open breaker in one leaves the others alone.

    An agent may call `runnerup.instrument()` itself, at any time. Its keywords then hold, such
    as `never_force`, except for the mode, the rollout and the sampling.
    """

    def __init__(self) -> None:
        self._arm: str | None = None
        self._keywords: dict[str, Any] = {}
        self._engines: dict[str, Engine] = {}
        self._instrumentor = RunnerupInstrumentor()
        self._instrument = self._instrumentor.instrument
        self._instrument(mode="off")
        # There is one instrumentor a process, and every way in goes through it.
        self._instrumentor.instrument = self._take_agents_keywords  # type: ignore[method-assign]

    def prepare(self) -> tuple[Settings, str]:
        """Load the decision model, so that no run is timed with that. Gives its identity too."""
        settings, problems = self._settings()
        if problems:  # A default in its place would be an experiment that nobody asked for.
            raise UsageError(problems[0].partition(FALLBACK)[0])
        self._configure(settings)
        for arm in MODES:
            model = self._engines[arm].decider(settings).load()
            if isinstance(model, DecisionError):
                raise model
            identity = model.identity
        return settings, identity

    def enter(self, arm: str) -> None:
        self._arm = arm
        if engine.active is None:  # The agent called `uninstrument()`.
            self._instrument(mode="off")
        engine.active = self._engines[arm]

    def start_run(self, arm: str) -> None:
        """A repeat of a message is a conversation of its own, and no loop."""
        self.enter(arm)
        self._engines[arm].loop_guard = LoopGuard(self._engines[arm].limits.clock)

    def _take_agents_keywords(self, **keywords: Any) -> None:
        parse_keywords(_settings_in(keywords))
        self._keywords = keywords
        if self._arm is not None:
            self._configure(self._settings()[0])
            self.enter(self._arm)

    def _settings(self) -> tuple[Settings, list[str]]:
        fixed = {"mode": "observe", "rollout": 1, "sample_rate": 1}
        return read_settings(**(_settings_in(self._keywords) | fixed))

    def _configure(self, settings: Settings) -> None:
        emitter = _Unsampled(self._keywords)
        for arm, mode in MODES.items():
            kept = self._engines.setdefault(arm, Engine(settings, emitter))
            kept.settings, kept.emitter = replace(settings, mode=mode), emitter


def _settings_in(keywords: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if hasattr(Settings, name)}
