"""OpenInference's ways to hide text, which outrank `RUNNERUP_CAPTURE_CONTENT`."""

from __future__ import annotations

import os
from dataclasses import dataclass

from runnerup.selection import UsageError


@dataclass(frozen=True, slots=True)
class Masks:
    inputs: bool = False
    outputs: bool = False
    messages: bool = False
    reply: bool = False
    tools: bool = False


def read_masks(config: object = None) -> Masks:
    """From a `TraceConfig`, else from the `OPENINFERENCE_HIDE_*` variables."""
    # Not `isinstance`: its package is slow to import, and need not be installed.
    if config is not None and not hasattr(config, "hide_inputs"):
        raise UsageError(
            f"config must be OpenInference's TraceConfig, not a {type(config).__name__}"
        )

    def is_hidden(part: str) -> bool:
        if (chosen := getattr(config, f"hide_{part}", None)) is not None:
            return bool(chosen)
        return os.environ.get(f"OPENINFERENCE_HIDE_{part.upper()}", "").strip().lower() == "true"

    return Masks(
        inputs=is_hidden("inputs"),
        outputs=is_hidden("outputs"),
        messages=any(map(is_hidden, ("input_messages", "input_text", "prompts"))),
        reply=any(map(is_hidden, ("output_messages", "output_text", "choices"))),
        tools=is_hidden("llm_tools"),
    )
