"""The embedded decision model. It needs no key, and no text leaves the process."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from runnerup.model_kinds import LOCAL, ModelSpec
from runnerup.models.local.files import fetch, no_fork
from runnerup.models.local.fitted_file import FittedFile, damaged, read_fitted
from runnerup.selection import DecisionError, Tool
from runnerup.settings import Settings

if TYPE_CHECKING:
    from runnerup.models.local.model import LocalModel

_last_read: dict[str, FittedFile | None] = {}
"""By path, so that the gate goes by the file that was loaded. `None` for an unusable one."""


def load(settings: Settings) -> LocalModel:
    path, encoder = settings.model.name, (settings.encoder_dir, settings.encoder_threads)
    if not path:
        return _unfitted(*encoder)
    _last_read[path], model = _fitted(path, _stamp(path), *encoder)
    return model


def destination(settings: Settings) -> str:
    return "nothing leaves the process"


def fetch_files(settings: Settings) -> None:
    """Download what these settings need, if they name the embedded model."""
    if settings.model.kind == LOCAL.kind:
        fetch(settings.encoder_dir)


def why_unfitted(spec: ModelSpec, tools: Sequence[Tool]) -> str | None:
    """Why the gate must not trust this model in mid-conversation. `None` where it may."""
    if spec.kind != LOCAL.kind:
        return None
    if not spec.name:
        return "the embedded model is not fitted to this agent"
    if spec.name not in _last_read:
        try:
            _last_read[spec.name] = read_fitted(spec.name)
        except DecisionError:
            _last_read[spec.name] = None
    fitted = _last_read[spec.name]
    if fitted is None:  # Loading will fail, and say why.
        return None
    if not fitted.labelled:
        return f"{Path(spec.name).name} was fitted on no labels"
    if tools and not any(map(fitted.knows, tools)):
        return f"{Path(spec.name).name} was fitted to other tools than those on offer"
    return None


def _stamp(path: str) -> object:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return (status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=2)
def _unfitted(folder: str | None, threads: int) -> LocalModel:
    files = fetch(folder)
    with no_fork:
        # Imported here, so that fetching the files costs no import of onnxruntime.
        from runnerup.models.local.encoder import Encoder
        from runnerup.models.local.features import Reader
        from runnerup.models.local.model import LocalModel
        from runnerup.models.local.unfitted import shipped_parameters

        return LocalModel(Reader(Encoder(files, threads)), shipped_parameters())


@lru_cache(maxsize=8)
def _fitted(
    path: str, stamp: object, folder: str | None, threads: int
) -> tuple[FittedFile, LocalModel]:
    fitted = read_fitted(path)
    unfitted = _unfitted(folder, threads)
    from runnerup.models.local.fitted import Head

    try:
        return fitted, unfitted.with_head(Head(fitted))
    except ValueError:
        raise damaged(path) from None
