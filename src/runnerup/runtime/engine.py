"""The state behind one `instrument()` call."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from runnerup.formats.fields import printable
from runnerup.rules.ruling import matches
from runnerup.runtime.chat_models import ChatModels
from runnerup.runtime.continuity import Continuity
from runnerup.runtime.deciding import roles
from runnerup.runtime.deciding.decider import Decider
from runnerup.runtime.holds import Holds
from runnerup.runtime.limits import Limits
from runnerup.runtime.loop_guard import LoopGuard
from runnerup.selection import Decision, Review, Step, Tool, Write
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec
from runnerup.support.diagnostics import warn
from runnerup.telemetry.emitter import Emitter

_MAX_DECIDERS = 64
_TOOLS_NAMED = 10


class NeverForceCheck:
    """Warns of a pattern that has matched no tool yet, since it then protects nothing."""

    def __init__(self) -> None:
        self._matched: set[str] = set()

    def see(self, globs: tuple[str, ...], tools: tuple[Tool, ...]) -> None:
        for glob in set(globs) - self._matched:
            if any(matches(tool.name, glob) for tool in tools):
                self._matched.add(glob)
            else:
                names = ", ".join(printable(tool.name) for tool in tools[:_TOOLS_NAMED])
                problem = f"RUNNERUP_NEVER_FORCE's {glob} matches no tool seen so far"
                warn(f"never_force {glob}", f"{problem}, such as {names}.", once=True)


class Engine:
    """The settings, decision models and all that is learned. Every calling thread shares it."""

    def __init__(self, settings: Settings, emitter: Emitter, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.settings = settings
        self.emitter = emitter
        self.chat_models = ChatModels(self.limits.clock)
        self.loop_guard = LoopGuard(self.limits.clock)
        self.continuity = Continuity()
        self.holds = Holds()
        self.never_force = NeverForceCheck()
        self.before_first_call: Callable[[], None] | None = None
        """Run on the caller's thread, before the settings are first relied on."""
        self._deciders: dict[object, Decider[Any, Any]] = {}

    def decider(self, settings: Settings) -> Decider[Step, Decision]:
        key = settings.model_key
        return self._deciders.get(key) or self._add(key, roles.deciding(settings))

    def reviewer(self, model: ModelSpec, settings: Settings) -> Decider[Write, Review]:
        key = (model, settings.reviewer_url, settings.model_key)
        return self._deciders.get(key) or self._add(key, roles.reviewing(model, settings))

    def _add(self, key: object, role: roles.Role[Any, Any]) -> Decider[Any, Any]:
        if len(self._deciders) >= _MAX_DECIDERS:
            self._deciders.clear()
        return self._deciders.setdefault(key, Decider(role, self.limits))


active: Engine | None = None
"""`None` switches off every wrapper, also those that could not be removed."""


def preload() -> None:
    """Start to load the decision model, if a chat call would otherwise wait for that."""
    if (engine := active) and engine.settings.gating:
        engine.decider(engine.settings).preload()


def _forget_parents_threads() -> None:
    if active is not None:
        active.loop_guard = LoopGuard(active.limits.clock)  # Their locks may have been held.
        active.continuity = Continuity()
        active.holds = Holds()
        inherited, active._deciders = active._deciders, {}
        if any(decider.is_preloading for decider in inherited.values()):
            preload()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_threads)
