"""The question that hosted decision models are asked, the same for every provider."""

from __future__ import annotations

from dataclasses import dataclass

from runnerup.selection import Step

WORDING_VERSION = 1
"""Raise it with any change to the wording: thresholds hold for one wording only."""

NAME = "next_action"
INSTRUCTIONS = (
    "The input is a conversation between a user and an assistant that has tools. The assistant's "
    "own instructions, if any, are background. Choose what the situation needs the assistant to "
    "do next, at this very point. Do not choose a tool whose result is already in the "
    "conversation, or one that needs details which nobody has given yet."
)
_NO_TOOL_NAME = "reply_to_user"
_NO_TOOL_DESCRIPTION = (
    "Write to the user now: answer from what is already known, ask for missing details or for "
    "confirmation, or report a result that has come back."
)
_DESCRIPTION_CHARACTERS = 1000


@dataclass(frozen=True, slots=True)
class Options:
    """The options as a provider sees them, in the caller's order: order changes answers."""

    descriptions: dict[str, str]
    no_tool_name: str

    @classmethod
    def of(cls, step: Step) -> Options:
        descriptions = {
            tool.name: tool.description[:_DESCRIPTION_CHARACTERS] or tool.name
            for tool in step.tools
        }
        no_tool_name = _NO_TOOL_NAME
        while no_tool_name in descriptions:
            no_tool_name += "_"
        if not step.tool_required:
            descriptions[no_tool_name] = _NO_TOOL_DESCRIPTION
        return cls(descriptions, no_tool_name)

    def option(self, name: str) -> str | None:
        return None if name == self.no_tool_name else name
