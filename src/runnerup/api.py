"""The functions that `runnerup` exports."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from runnerup import models
from runnerup.formats.steps import read_step
from runnerup.instrumentor import RunnerupInstrumentor
from runnerup.models.python import PythonModel
from runnerup.runtime import engine, scope
from runnerup.runtime.overriding import Overriding
from runnerup.runtime.recording.recorder import EXIT_SECONDS, recorder
from runnerup.selection import Decision, DecisionModel
from runnerup.settings import Settings, load_settings, parse_keywords

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

_MAX_KEPT_MODELS = 16
_hosted_models: dict[object, models.Model] = {}


def instrument(
    tracer_provider: TracerProvider | None = None,
    meter_provider: MeterProvider | None = None,
    *,
    config: object = None,
    **settings: Any,
) -> None:
    """Record a decision for every tool selection, before or after the frameworks are imported.

    Each `RUNNERUP_` variable is also a keyword, in lower case without the prefix, and the keyword
    wins. A bad keyword raises `ValueError`. A second call replaces the first one's settings.
    `config` is OpenInference's `TraceConfig`, which hides text.
    """
    RunnerupInstrumentor().instrument(
        tracer_provider=tracer_provider, meter_provider=meter_provider, config=config, **settings
    )


def uninstrument() -> None:
    """Undo `instrument()`. Does nothing if runnerup is not instrumenting."""
    RunnerupInstrumentor().uninstrument()


def override(**settings: Any) -> Overriding:
    """Use other settings in this thread or task: `with runnerup.override(mode="off"): ...`.

    As a decorator it covers a function, a coroutine or a generator whenever its body runs.
    """
    return Overriding(parse_keywords(settings))


def flush(timeout: float | None = EXIT_SECONDS) -> bool:
    """Wait until the decisions of finished chat calls are spans. False if time ran out."""
    return recorder.flush(timeout)


def decide(
    messages: Iterable[Any], tools: Iterable[Any], *, model: str | DecisionModel | None = None
) -> Decision:
    """Make one decision on messages and tools in OpenAI's format, and record nothing.

    `model` is a value of `RUNNERUP_MODEL` or a `DecisionModel`; the default is the one in force.
    Raises `ValueError` on bad input, and `DecisionError` when the model gives no usable decision.
    """
    step = read_step(list(messages), list(tools))
    is_named = model is None or isinstance(model, str)
    with override(model=model if is_named else None):
        settings = scope.in_force(engine.active.settings if engine.active else load_settings())
    with scope.own_work():
        loaded = _load(settings) if is_named else PythonModel(model, "the model")
        return models.ask(loaded, step, settings.timeout)


def _load(settings: Settings) -> models.Model:
    """A hosted model is kept, because it spends requests on learning what its server takes."""
    if not settings.model.is_hosted:
        return models.load(settings)
    # Its address and key may come from variables, and a forked child needs sockets of its own.
    key = (settings.model_key, frozenset(os.environ.copy().items()), os.getpid())
    if model := _hosted_models.get(key):
        return model
    if len(_hosted_models) >= _MAX_KEPT_MODELS:
        _hosted_models.clear()
    return _hosted_models.setdefault(key, models.load(settings))
