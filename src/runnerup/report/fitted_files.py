"""Where to look for a fitted model's files, of which a span gives only the name."""

from __future__ import annotations

from pathlib import Path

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
