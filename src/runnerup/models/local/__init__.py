"""The embedded decision model. It needs no key, and no text leaves the process."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from runnerup.settings import Settings

if TYPE_CHECKING:
    from runnerup.models import Model


def load(settings: Settings) -> Model:
    return _load(settings.encoder_dir, settings.encoder_threads)


@lru_cache(maxsize=4)
def _load(folder: str | None, threads: int) -> Model:
    # Imported here, so that fetching the files costs no import of onnxruntime.
    from runnerup.models.local.encoder import shared_encoder
    from runnerup.models.local.similarity import SimilarityModel

    return SimilarityModel(shared_encoder(folder, threads))
