"""The variables that name the decision model. Without them, the unfitted one would steer."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from runnerup.records.traces.rows import Row
from runnerup.report.fitted_files import fitted_path
from runnerup.settings import Settings, variable, without_secrets
from runnerup.settings.model_kinds import KINDS, LOCAL, ModelSpec

_MODEL, _URL = variable("model"), variable("base_url")


def name_the_model(rows: Sequence[Row], settings: Settings) -> tuple[dict[str, str], list[str]]:
    """The variables, and what they leave for the reader to set."""
    deciders = {(row.model_setting, row.model) for row in rows if row.choice}
    spellings = {setting or _spelling_of(name, settings) for setting, name in deciders}
    if len(spellings) != 1 or not (spelling := spellings.pop()):
        names = " and ".join(sorted({name for _, name in deciders if name}))
        return {}, [f"Set {_MODEL} too: this holds for {names}."] if names else []
    if path := fitted_path(spelling, settings):
        if Path(path).is_file() or path == settings.model.path:
            return {_MODEL: f"{LOCAL.kind}:{Path(path).absolute()}"}, []
        return {_MODEL: spelling}, [f"{path} is not in this folder, so put its path in {_MODEL}."]
    if spelling == LOCAL.kind and settings.encoder != "english":  # A fitted file names its own.
        return {_MODEL: spelling, variable("encoder"): settings.encoder}, []
    model = ModelSpec(*spelling.split(":", 1))
    if not KINDS[model.kind].is_hosted:
        return {_MODEL: spelling}, []
    url = settings.base_url if settings.model == model else None
    if url and without_secrets(url) == url:
        return {_MODEL: spelling, _URL: url}, []
    return {_MODEL: spelling}, [f"Keep the key that {spelling} had, and any {_URL}."]


def _spelling_of(name: str, settings: Settings) -> str:
    """For a span that gives the model's name, and not its kind."""
    if name.partition(":")[0] == LOCAL.kind:
        return name
    return str(settings.model) if settings.model.shown_name == name else ""
