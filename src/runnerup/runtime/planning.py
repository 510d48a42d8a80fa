"""Makes the plan of a step, for live calls and replay alike."""

from __future__ import annotations

from runnerup.formats.handoffs import agent_named_in
from runnerup.models.local.familiarity import Familiarity, familiarity_with
from runnerup.rules.plan import Plan, arm_of, blocker_of
from runnerup.selection import ANY_CHAT_CALL, Place, Point, Step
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
    place: Place = ANY_CHAT_CALL,
) -> Plan:
    is_only_observed = place.point != Point.TOOL and not forcible
    known = (
        familiarity_with(settings.model, step)
        if is_only_observed
        else checked_familiarity(settings, step)
    )
    return Plan(
        step,
        settings,
        framework,
        chat_model,
        conversation,
        arm=arm_of(conversation, settings),
        blocked_by=blocker_of(
            step, settings, forcible=forcible, trust=known.trust, point=place.point
        ),
        is_fitted_on=known.is_fitted_on,
        place=place._replace(agent=place.agent or agent_named_in(step)),
    )


def checked_familiarity(settings: Settings, step: Step | None = None) -> Familiarity:
    """Warns once where a gate relies on a model that does not know the agent."""
    known = familiarity_with(settings.model, step)
    if known.warning and settings.gating:
        warn(known.warning, known.warning, once=True)
    return known
