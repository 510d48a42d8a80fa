"""Decision models: one module each, imported only when that model is loaded."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol

from runnerup.selection import Decision, Step
from runnerup.settings import ModelSpec, Settings

SEE_DOCTOR = "; `runnerup doctor` shows where"


class Model(Protocol):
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


def describe(spec: ModelSpec) -> ModelInfo:
    if spec.kind == "local":
        name = f"local:{Path(spec.name).name}" if spec.name else "local"
        return ModelInfo("runnerup", name, concurrency=1, slow_to_load=True)
    if spec.kind == "python":
        return ModelInfo("python", spec.name, concurrency=32, slow_to_load=True)
    return ModelInfo(spec.kind, spec.name, concurrency=256, slow_to_load=False)


def load(settings: Settings) -> Model:
    """Load the model that the settings name. This may download, so it may be slow."""
    model: Model = import_module(f"{__name__}.{settings.model.kind}").load(settings)
    return model
