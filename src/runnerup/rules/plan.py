"""The plan of a step: its conversation, its arm, and why no gate could act on it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto

from runnerup.formats.handoffs import was_just_handed_over, without_opening_handoff
from runnerup.selection import ANY_CHAT_CALL, Arm, Blocker, Outcome, Place, Point, Step
from runnerup.settings import Settings
from runnerup.support.hashing import short_hash

_OPENING_CHARACTERS = 4096
# Some frameworks and prompts put a whole conversation into one user message.
_HOLDS_A_HISTORY = re.compile(
    r"^[^\w\n]{0,6}(assistant|ai|agent|bot|model)\W{0,3}:"  # A transcript
    r"|\brole[\"']?: ?[\"']assistant"  # Messages as JSON
    r"|\A\s*Current Task:.*\n(?!\s*(This is the expected|Begin!|Provide your|\Z))"  # CrewAI
    r"|This is the context you're working with:",  # CrewAI's earlier tasks
    re.IGNORECASE | re.MULTILINE,
)


class Trust(Enum):
    """On which steps the decision model knows enough to be enforced."""

    ALWAYS = auto()
    OPENINGS = auto()
    NEVER = auto()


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
    is_fitted_on: bool = False
    """The decision model learned from these very messages, so its pick proves nothing."""
    place: Place = ANY_CHAT_CALL

    @property
    def may_act(self) -> bool:
        """Whether some pick could make the mode change this call."""
        return self.arm is Arm.GATED and self.blocked_by is None

    @property
    def first_outcome(self) -> Outcome:
        """The outcome unless the mode comes to act. One that is cancelled has only observed."""
        return Outcome.BLOCKED if self.arm is Arm.GATED and self.blocked_by else Outcome.OBSERVED


class OpeningHash(str):
    """A conversation's id that was made from its text, and so must not be exported as it is."""

    __slots__ = ()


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
            return OpeningHash(short_hash("\n".join(opening)))
    # No user has spoken, or the words have been trimmed away. Results are alike in many runs.
    instructions = (m.content[:_OPENING_CHARACTERS] for m in step.messages if m.role == "system")
    ids = (m.tool_calls[0].id if m.tool_calls else m.tool_call_id for m in step.messages)
    return OpeningHash(short_hash(next(instructions, "") + next(filter(None, ids), "")))


def _in_share(conversation: str, purpose: str, share: float) -> bool:
    # Salted by purpose, so that the sample holds both arms of the rollout.
    return share >= 1 or int(short_hash(purpose + conversation), 16) < share * 2**64


def arm_of(conversation: str, settings: Settings) -> Arm | None:
    return arm_in_rollout(conversation, settings) if settings.gating else None


def arm_in_rollout(conversation: str, settings: Settings) -> Arm:
    return Arm.GATED if _in_share(conversation, "rollout", settings.rollout) else Arm.CONTROL


def is_sampled(conversation: str, settings: Settings) -> bool:
    return _in_share(conversation, "sample", settings.sample_rate)


def blocker_of(
    step: Step, settings: Settings, *, forcible: bool, trust: Trust, point: str = Point.TOOL
) -> Blocker | None:
    """Why no gate could act on this call, whatever the pick."""
    if point != Point.TOOL and not forcible:
        return Blocker.UNSUPPORTED
    if point == Point.TOOL and step.tool_required and not settings.gate_required:
        return Blocker.CALLER_CHOICE
    if settings.gate_steps == "first" and step.index > 0 and not was_just_handed_over(step):
        return Blocker.LATER_STEP
    if not forcible or _may_be_a_reminder(step) or _hides_a_call(step):
        return Blocker.UNSUPPORTED
    if not step.user_text.strip():  # Only the chat model heard the audio, or saw the picture.
        return Blocker.UNSUPPORTED
    return None if is_trusted(step, trust) else Blocker.UNFITTED


def is_trusted(step: Step, trust: Trust) -> bool:
    return trust is Trust.ALWAYS or (trust is Trust.OPENINGS and opens_conversation(step))


def opens_conversation(step: Step) -> bool:
    return without_opening_handoff(step).is_opening and not _HOLDS_A_HISTORY.search(step.user_text)


def _may_be_a_reminder(step: Step) -> bool:
    """Whether the user's message follows a tool result with no reply in between.

    An application may add one after every result, and a gate would force the tool for ever.
    """
    roles = (message.role for message in reversed(step.messages) if message.role != "system")
    return next(roles, None) == "user" and next((r for r in roles if r != "user"), None) == "tool"


def _hides_a_call(step: Step) -> bool:
    """Whether the turn opens with a result whose call is gone, which a gate could then repeat."""
    return next((m.role for m in step.turn if m.role != "system"), None) == "tool"
