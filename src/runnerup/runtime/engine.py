"""The state behind one `instrument()` call."""

from __future__ import annotations

import os

from runnerup.diagnostics import warn
from runnerup.runtime.decider import Decider
from runnerup.runtime.refusals import Refusals
from runnerup.settings import LOCAL, Settings
from runnerup.telemetry.emitter import Emitter

_MAX_DECIDERS = 64


class Engine:
    def __init__(self, settings: Settings, emitter: Emitter) -> None:
        self.settings = settings
        self.emitter = emitter
        self.refusals = Refusals()
        self._deciders: dict[object, Decider] = {}

    def decider(self, settings: Settings) -> Decider:
        key = settings.model_key
        if decider := self._deciders.get(key):
            return decider
        if len(self._deciders) >= _MAX_DECIDERS:
            self._deciders.clear()
        return self._deciders.setdefault(key, Decider(settings))


active: Engine | None = None
"""`None` switches off every wrapper, also those that could not be removed."""


def warn_if_unfitted(settings: Settings) -> None:
    if settings.gating and settings.model == LOCAL:
        warn(
            "unfitted",
            "the embedded model is not fitted to this agent, so the gate acts only on a "
            "conversation's opening message. Check with `runnerup report` that gating helps, "
            "and teach it your agent with `runnerup fit`.",
            once=True,
        )


def _forget_parents_threads() -> None:
    if active is not None:
        active._deciders = {}


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_threads)
