"""The gate's rules. Pure: a step, a decision and settings in, an outcome out."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from runnerup.selection import Arm, Blocker, Decision, Outcome, Step
from runnerup.settings import Settings
from runnerup.support.hashing import short_hash

_OPENING_CHARACTERS = 4096


@dataclass(frozen=True, slots=True)
class Plan:
    """All that is known of a chat call before any model is asked. Any thread may read it."""

    step: Step
    settings: Settings
    framework: str
    chat_model: str
    conversation: str
    arm: Arm | None
    blocked_by: Blocker | None

    @property
    def may_act(self) -> bool:
        """Whether some pick could make the mode change this call."""
        return self.arm is Arm.GATED and self.blocked_by is None

    @property
    def first_outcome(self) -> Outcome:
        """The outcome unless the mode comes to act. One that is cancelled has only observed."""
        return Outcome.BLOCKED if self.arm is Arm.GATED and self.blocked_by else Outcome.OBSERVED


def plan_for(
    step: Step,
    settings: Settings,
    *,
    framework: str,
    chat_model: str,
    conversation: str,
    forcible: bool,
    unfitted: bool,
) -> Plan:
    arm = arm_of(conversation, settings)
    blocker = blocker_of(step, settings, forcible=forcible, unfitted=unfitted)
    return Plan(step, settings, framework, chat_model, conversation, arm, blocker)


def conversation_of(step: Step, session: object = None) -> str:
    """Name the conversation by its session or thread id, else by how it opened.

    Instructions are left out: they change in mid-conversation with a clock or a handoff.
    """
    if session:
        return short_hash(str(session))
    opening = []
    for message in step.messages:
        if message.role != "system":
            opening.append(message.content[:_OPENING_CHARACTERS])
        if message.role == "user":
            return short_hash("\n".join(opening))
    # No user has spoken, or the words have been trimmed away. Results are alike in many runs.
    instructions = (m.content[:_OPENING_CHARACTERS] for m in step.messages if m.role == "system")
    ids = (m.tool_calls[0].id if m.tool_calls else m.tool_call_id for m in step.messages)
    return short_hash(next(instructions, "") + next(filter(None, ids), ""))


def _in_share(conversation: str, purpose: str, share: float) -> bool:
    # Salted by purpose, so that the sample holds both arms of the rollout.
    return share >= 1 or int(short_hash(purpose + conversation), 16) < share * 2**64


def arm_of(conversation: str, settings: Settings) -> Arm | None:
    if not settings.gating:
        return None
    return Arm.GATED if _in_share(conversation, "rollout", settings.rollout) else Arm.CONTROL


def is_sampled(conversation: str, settings: Settings) -> bool:
    return _in_share(conversation, "sample", settings.sample_rate)


def blocker_of(step: Step, settings: Settings, *, forcible: bool, unfitted: bool) -> Blocker | None:
    """Why no gate could act on this call, whatever the pick."""
    if step.tool_required and not settings.gate_required:
        return Blocker.CALLER_CHOICE
    if settings.gate_steps == "first" and step.index > 0:
        return Blocker.LATER_STEP
    if not forcible or _may_be_a_reminder(step) or _hides_a_call(step):
        return Blocker.UNSUPPORTED
    if not step.user_text.strip():  # Only the chat model heard the audio, or saw the picture.
        return Blocker.UNSUPPORTED
    if unfitted and not step.is_opening:
        return Blocker.UNFITTED
    return None


def _may_be_a_reminder(step: Step) -> bool:
    """Whether the user's message follows a tool result with no reply in between.

    An application may add one after every result, and a gate would force the tool for ever.
    """
    roles = (message.role for message in reversed(step.messages) if message.role != "system")
    return next(roles, None) == "user" and next((r for r in roles if r != "user"), None) == "tool"


def _hides_a_call(step: Step) -> bool:
    """Whether the turn opens with a result whose call is gone, which a gate could then repeat."""
    return next((m.role for m in step.turn if m.role != "system"), None) == "tool"


def restraint_on(choice: str | None, settings: Settings) -> Outcome | None:
    """The setting, if any, that forbids forcing this pick at any confidence."""
    if choice is None:
        return None if settings.force_no_tool or settings.mode == "force" else Outcome.NO_TOOL
    if any(matches(choice, glob) for glob in settings.never_force):
        return Outcome.NEVER_FORCE
    return None


def matches(tool: str, glob: str) -> bool:
    """Ignores case and the choice of separator: a guard on side effects should err to guarding."""
    # Inside brackets, a hyphen makes a range.
    folded = re.sub(r"(\[.*?\])|-", lambda found: found[1] or "_", glob.lower())
    return any(fnmatchcase(name, folded) for name in (tool.lower(), tool.lower().replace("-", "_")))


def rule_on(step: Step, decision: Decision, settings: Settings, *, can_force_none: bool) -> Outcome:
    """The outcome of a pick on a call where the gate could act."""
    if decision.confidence < settings.threshold_in_force:
        return Outcome.BELOW_THRESHOLD
    if decision.choice is None and not can_force_none:
        return Outcome.NO_TOOL
    if restraint := restraint_on(decision.choice, settings):
        return restraint
    if any(call.name == decision.choice for message in step.turn for call in message.tool_calls):
        return Outcome.ALREADY_CALLED
    return Outcome.FORCED
