"""A run's first choice, and the setup in which it was made."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Literal, NamedTuple

from runnerup.selection import NO_TOOL, Step
from runnerup.support.hashing import short_hash

AND = " + "
MODEL, INSTRUCTIONS, TOOL = "model", "instructions", "tool "
_HASH_BYTES = 4


class Ending(NamedTuple):
    """How a run ended that was to stop at its first choice."""

    kind: Literal["chose", "fixed", "never_asked", "failed", "refused"]
    text: str
    """The choice, or what went wrong."""
    setup: dict[str, str] | None = None


def choice_of(called: Iterable[str]) -> str:
    """Parallel calls are one choice, whatever their order."""
    return AND.join(sorted(set(called))) or NO_TOOL


def setup_of(step: Step, chat_model: str) -> dict[str, str]:
    """The model's name, and hashes of the rest: instructions may hold secrets."""
    parts: dict[str, object] = {
        TOOL + tool.name: [tool.description, tool.parameters] for tool in step.tools
    }
    parts[INSTRUCTIONS] = [message.content for message in step.messages if message.role == "system"]
    texts = {name: json.dumps(part, sort_keys=True, default=str) for name, part in parts.items()}
    return {MODEL: chat_model} | {name: short_hash(t, _HASH_BYTES) for name, t in texts.items()}
