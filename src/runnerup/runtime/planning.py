"""Makes the plan of a step, for live calls and replay alike."""

from __future__ import annotations

from runnerup.models.local.familiarity import Familiarity, familiarity_with
from runnerup.rules.plan import Plan, arm_of, blocker_of
from runnerup.selection import Step
from runnerup.settings import Settings
from runnerup.support.diagnostics import warn


def plan_for(
    step: Step,
    settings: Settings,
    *,
    framework: str,
    chat_model: str,
    conversation: str,
    forcible: bool,
) -> Plan:
    known = checked_familiarity(settings, step)
    return Plan(
        step,
        settings,
        framework,
        chat_model,
        conversation,
        arm=arm_of(conversation, settings),
        blocked_by=blocker_of(step, settings, forcible=forcible, trust=known.trust),
        is_fitted_on=known.is_fitted_on,
    )


def checked_familiarity(settings: Settings, step: Step | None = None) -> Familiarity:
    """Warns once where a gate relies on a model that does not know the agent."""
    known = familiarity_with(settings.model, step)
    if known.warning and settings.gating:
        warn(known.warning, known.warning, once=True)
    return known
