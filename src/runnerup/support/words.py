"""Numbers and names in sentences."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float | None) -> str:
    if share is None:
        return "n/a"
    # Rounding must not turn "a few" into "none", or "most" into "all".
    return f"{share:.1%}" if 0 < abs(share) < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def probability(chance: float) -> str:
    return "<0.01" if chance < 0.005 else f"{chance:.2f}"


def share_of(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def suggest(name: str, known: Iterable[str]) -> str:
    by_folded = {candidate.casefold(): candidate for candidate in sorted(known)}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[close[0]]}?"
    return f"use one of {clip(', '.join(by_folded.values()), 200)}"
