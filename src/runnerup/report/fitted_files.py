"""Where to look for a fitted model's files, of which a span gives only the name."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from runnerup.formats.fields import get, items
from runnerup.formats.messages import read_messages
from runnerup.records.traces.rows import Row, message_key
from runnerup.settings import Settings
from runnerup.settings.model_kinds import LOCAL


def fitted_path(decider: str, settings: Settings) -> str | None:
    """The file is `RUNNERUP_MODEL`'s, or in the working directory. `None` if it is not fitted."""
    kind, _, name = decider.partition(":")
    if kind != LOCAL.kind or not name:
        return None
    return settings.model.path if settings.model.shown_name == decider else Path(name).name


def cases_beside(fitted: str) -> Path:
    return Path(fitted).with_suffix(".cases.jsonl")


def mark_taught(rows: Sequence[Row], settings: Settings) -> None:
    """A file fitted by 0.2.0 cannot tell what it learned from, but its teacher's cases can."""
    fitted = {decider: fitted_path(decider, settings) for decider in {row.model for row in rows}}
    taught = {decider: _messages_in(cases_beside(path)) for decider, path in fitted.items() if path}
    for row in rows if any(taught.values()) else ():
        row.is_fitted_on |= row.message_key in taught.get(row.model, ())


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
