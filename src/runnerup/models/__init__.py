"""Decision models: one module per kind, as `model_kinds` lists them."""

from __future__ import annotations

import time
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

from runnerup.models.answers import checked
from runnerup.selection import Decision, DecisionError, Step
from runnerup.settings import Settings
from runnerup.settings.model_kinds import KINDS, ModelSpec


class Model(Protocol):
    """A loaded decision model. Several threads call it at once, up to its kind's concurrency."""

    identity: str
    """Changes with anything that changes the answers: the model, its parameters, the wording."""

    def decide(self, step: Step, deadline: float) -> Decision:
        """Decide by `deadline`, on the `time.monotonic` clock, or raise `DecisionError`."""
        ...


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """What is known of a model before it is loaded."""

    system: str
    name: str
    concurrency: int
    slow_to_load: bool
    provider: str | None = None
    """Who hosts it. A hosted model says so once it is loaded, in its own `provider`."""


def describe(spec: ModelSpec) -> ModelInfo:
    kind = KINDS[spec.kind]
    system = kind.system or spec.kind
    provider = None if kind.is_hosted else system
    return ModelInfo(system, spec.shown_name, kind.concurrency, kind.slow_to_load, provider)


def _module_of(settings: Settings) -> Any:
    return import_module(f"{__name__}.{KINDS[settings.model.kind].module}")


def load(settings: Settings) -> Model:
    """Load the model that the settings name. This may download, so it may be slow."""
    model: Model = _module_of(settings).load(settings)
    return model


def destination(settings: Settings) -> str:
    try:
        return str(_module_of(settings).destination(settings))
    except DecisionError as error:
        return f"nothing, because {error}"


def ask(model: Model, step: Step, timeout: float) -> Decision:
    """A decision that is safe to act on, or `DecisionError`."""
    return checked(model.decide(step, time.monotonic() + timeout), step)
