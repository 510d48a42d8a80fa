"""The one ruling on a pick: whether it is enforced, and if not, why.

Live calls, the verdict and the report all ask it, so that what is measured is what would happen.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from runnerup.formats.handoffs import TARGET_ARGUMENTS, is_one_of_several_targets, is_target
from runnerup.selection import NO_TOOL, Outcome
from runnerup.settings import Settings


class Grounds(NamedTuple):
    """What the ruling needs to know of a step, whether live or recorded."""

    settings: Settings
    blocked_by: str | None
    writes: Container[str]
    already_called: Container[str] = ()
    allows_no_tool: bool = True
    """False where "no tool" cannot be forced, or could lose the application its result."""
    can_enforce: bool = True
    """Whether this chat model can be held to this pick."""
    offered: Collection[str] = ()


class OwnReply(NamedTuple):
    """What the chat model did when left to itself, which verify mode gets to see."""

    called: Container[str]
    ended_normally: bool = True


def rule_on(
    grounds: Grounds, choice: str, confidence: float, own: OwnReply | None = None
) -> Outcome:
    """`FORCED` where the pick is to be enforced. "No tool" is spelled `(none)`."""
    if grounds.blocked_by:
        return Outcome.BLOCKED
    if confidence < grounds.settings.threshold_in_force:
        return Outcome.BELOW_THRESHOLD
    if own and choice in own.called:
        return Outcome.CONFIRMED
    if restraint := _restraint_on(choice, grounds):
        return restraint
    if not grounds.can_enforce or is_one_of_several_targets(choice, grounds.offered):
        return Outcome.BLOCKED
    # A reply that was filtered, refused or cut off is no choice that we could correct.
    return Outcome.OBSERVED if own and not own.ended_normally else Outcome.FORCED


def _restraint_on(choice: str, grounds: Grounds) -> Outcome | None:
    settings = grounds.settings
    if choice == NO_TOOL:
        is_wanted = settings.force_no_tool or settings.mode == "force"
        return None if is_wanted and grounds.allows_no_tool else Outcome.NO_TOOL
    if is_named(choice, settings.never_force):
        return Outcome.NEVER_FORCE
    if choice in grounds.writes and not is_named(choice, settings.allow_force):
        return Outcome.WRITES
    return Outcome.ALREADY_CALLED if choice in grounds.already_called else None


def is_named(tool: str, patterns: Iterable[str]) -> bool:
    return any(matches(tool, pattern) for pattern in patterns)


@lru_cache(maxsize=4096)
def matches(tool: str, pattern: str) -> bool:
    """Ignores case and the choice of separator. A handoff tool's name covers all its targets."""
    if is_target(tool) and any(matches(name, pattern) for name in TARGET_ARGUMENTS):
        return True
    # Inside brackets, a hyphen makes a range.
    folded = re.sub(r"(\[.*?\])|-", lambda found: found[1] or "_", pattern.lower())
    return any(fnmatchcase(name, folded) for name in (tool.lower(), tool.lower().replace("-", "_")))
