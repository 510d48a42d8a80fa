"""The two models that run in the background: the decision model and the reviewer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from runnerup import models
from runnerup.runtime.deciding.pending import Question, Result
from runnerup.selection import Decision, DecisionError, Review, Step, Write
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec


@dataclass(frozen=True, slots=True)
class Role(Generic[Question, Result]):
    name: str
    model: ModelSpec
    load: Callable[[], Any]
    ask: Callable[[Any, Question, float], Result]
    """Takes what `load` gave, the question and a timeout."""
    explain: Callable[[DecisionError], str]
    after_a_failure: str


def deciding(settings: Settings) -> Role[Step, Decision]:
    load = partial(models.load, settings)
    return Role("decision", settings.model, load, models.ask, str, "Chat calls go on unchanged")


def reviewing(model: ModelSpec, settings: Settings) -> Role[Write, Review]:
    from runnerup.models import reviewer  # It brings in the HTTP client.

    load = partial(reviewer.load, model, settings)
    return Role("review", model, load, reviewer.ask, reviewer.in_own_terms, "Writes run unreviewed")
