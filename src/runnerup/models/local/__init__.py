"""The embedded decision model. It needs no key, and no text leaves the process."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from runnerup.models.local.bundle import Bundle, bundles, newest
from runnerup.models.local.familiarity import last_read
from runnerup.models.local.files import VERSION_1_BASE, fetch, is_cached
from runnerup.models.local.fitted_file import FittedFile, damaged, fitted_elsewhere, read_fitted
from runnerup.models.local.guard import no_fork
from runnerup.settings import Settings
from runnerup.settings.model_kinds import LOCAL

if TYPE_CHECKING:
    from runnerup.models.local.model import LocalModel
    from runnerup.models.local.version1.model import LocalModel as Version1Model


def load(settings: Settings) -> LocalModel | Version1Model:
    path, place = settings.model.name, (settings.encoder_dir, settings.encoder_threads)
    if path:
        last_read[path], model = _fitted(path, _stamp(path), *place)
        return model
    return load_unfitted(settings)


def load_unfitted(settings: Settings) -> LocalModel:
    """The model that `fit` starts from."""
    return _unfitted(newest(settings.encoder), settings.encoder_dir, settings.encoder_threads)


def destination(settings: Settings) -> str:
    return "nothing leaves the process"


def fetch_files(settings: Settings) -> None:
    """Download what these settings need, if they name the embedded model."""
    if settings.model.kind != LOCAL.kind:
        return
    path = settings.model.name
    bundle = _bundle_of(read_fitted(path), path) if path else newest(settings.encoder)
    base = bundle.base if bundle else VERSION_1_BASE
    if settings.encoder_dir or not is_cached(base):
        fetch(base, settings.encoder_dir)


def _bundle_of(fitted: FittedFile, path: str) -> Bundle | None:
    """`None` for a file of runnerup 0.1.0, whose scorer was not a trained network."""
    if not fitted.method:
        return None
    for bundle in bundles(fitted.encoder):
        if bundle.method == fitted.method:
            return bundle
    raise fitted_elsewhere(path)


def _stamp(path: str) -> object:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return (status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=2)
def _unfitted(bundle: Bundle, folder: str | None, threads: int) -> LocalModel:
    files = fetch(bundle.base, folder)
    with no_fork:
        # Imported here, so that fetching the files costs no import of onnxruntime.
        from runnerup.models.local.model import LocalModel

        return LocalModel.load(bundle, files, threads)


@lru_cache(maxsize=2)
def _version_1(folder: str | None, threads: int) -> Version1Model:
    files = fetch(VERSION_1_BASE, folder)
    with no_fork:
        from runnerup.models.local.version1.model import LocalModel

        return LocalModel.load(files, threads)


@lru_cache(maxsize=8)
def _fitted(
    path: str, stamp: object, folder: str | None, threads: int
) -> tuple[FittedFile, LocalModel | Version1Model]:
    fitted = read_fitted(path)
    bundle = _bundle_of(fitted, path)
    model = _unfitted(bundle, folder, threads) if bundle else _version_1(folder, threads)
    try:
        return fitted, model.with_file(fitted)
    except ValueError:
        raise damaged(path) from None
