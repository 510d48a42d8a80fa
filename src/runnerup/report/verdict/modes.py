"""Whether to act on confident picks with the gate, or with verify mode."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median
from typing import Literal

from runnerup.records.traces.rows import Row
from runnerup.support.words import percent

Mode = Literal["gate", "verify"]
_CHAT_SECONDS = 1.0  # A span does not time the chat call, so the sentence gives the break-even.


def quicker_mode(sample: Sequence[Row], threshold: float) -> tuple[Mode, str]:
    """With the reason. The gate waits for every decision; verify repeats some chat calls."""
    contested = sum(row.confidence >= threshold and not row.agreed for row in sample)
    wait = median(row.seconds for row in sample) if contested else 0.0
    if not wait:
        return "gate", ""
    redone = contested / len(sample)
    costs = (
        f"The gate would delay each such call by about {_duration(wait)}. "
        f"Verify mode would send {percent(redone)} of them twice"
    )
    even = _duration(wait / redone)
    if wait > redone * _CHAT_SECONDS:
        return "verify", f"{costs}, which is quicker if a chat call takes under {even}."
    why = f"{costs}, which is slower if a chat call takes over {even}."
    if any(row.mode == "verify" for row in sample):  # Its spans look the same either way.
        why += " Stay with verify if the chat model cannot be forced."
    return "gate", why


def _duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{max(1000 * seconds, 1):.0f} ms"
