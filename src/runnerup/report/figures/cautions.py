"""Mistakes in collecting a log that make a verdict on it mislead."""

from __future__ import annotations

from collections.abc import Iterator

from runnerup.report.figures.summary import Summary
from runnerup.support.words import count_of

_SETUPS_NAMED = 3


def cautions(summary: Summary) -> Iterator[str]:
    if summary.mixes_setups:
        commonest = ", ".join(
            f"{setup.setup} ({setup.model}, {count_of(setup.decisions, 'decision')})"
            for setup in summary.setups[:_SETUPS_NAMED]
        )
        yield (
            f"These decisions mix {len(summary.setups):,} setups, and a threshold holds for only "
            f"one. Select one with --setup: {commonest}."
        )
    if len(summary.chat_models) > 1:
        yield (
            f"These decisions mix {len(summary.chat_models):,} chat models "
            f"({', '.join(list(summary.chat_models)[:_SETUPS_NAMED])}). "
            "Forcing may help one and hurt another."
        )
