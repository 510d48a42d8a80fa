"""Mistakes in collecting a log that make a verdict on it mislead."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from runnerup.formats.fields import get, items
from runnerup.formats.messages import read_messages
from runnerup.records.traces.rows import message_key
from runnerup.report.figures.summary import Summary
from runnerup.report.fitted_files import cases_beside, fitted_path
from runnerup.report.verdict.evidence import Units
from runnerup.settings import Settings
from runnerup.support.words import count_of

_SETUPS_NAMED = 3
_CHANCE_OVERLAP = 0.2  # New traffic repeats some old messages too, such as greetings.


def cautions(summary: Summary, units: Units, settings: Settings) -> list[str]:
    return [*_mixtures(summary), *_taught_messages(summary, units, settings)]


def _mixtures(summary: Summary) -> Iterator[str]:
    if len(summary.setups) > 1:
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


def _taught_messages(summary: Summary, units: Units, settings: Settings) -> Iterator[str]:
    """A fitted file holds no text, so only the teacher's cases beside it can show this."""
    for decider in dict.fromkeys(setup.model for setup in summary.setups):
        if fitted := fitted_path(decider, settings):
            taught = _messages_in(cases := cases_beside(fitted))
            keys = [row.message_key for row in units.rows if row.model == decider]
            if (count := sum(key in taught for key in keys)) > _CHANCE_OVERLAP * len(keys):
                yield (
                    f"The decision model was taught {count:,} of the {len(keys):,} messages that "
                    f"the verdict counts (they are in {cases.name}), which flatters it. "
                    "Observe new messages, in a new log."
                )


def _messages_in(cases: Path) -> set[int]:
    """The key of each case's latest user message."""
    keys = set()
    with suppress(OSError), cases.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):  # A person's edit, which is for `fit` to complain of.
                messages = read_messages(items(get(json.loads(line), "messages")))
                if said := [message.content for message in messages if message.role == "user"]:
                    keys.add(message_key(said[-1]))
    return keys
