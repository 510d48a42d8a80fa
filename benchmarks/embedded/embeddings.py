"""The real encoder, with each distinct text embedded once."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np

from runnerup.hashing import short_hash
from runnerup.models.local.encoder import Encoder
from runnerup.models.local.files import fetch


class RememberingEncoder(Encoder):
    def __init__(self) -> None:
        super().__init__(fetch(), threads=1)
        self.vectors = {}

    def encode(self, text: str):
        key = short_hash(text, size=12)
        if key not in self.vectors:
            self.vectors[key] = super().encode(text)
        return self.vectors[key]


@contextmanager
def remembering_encoder(cache: Path | None):
    """With a `cache`, the embeddings also last from one run to the next."""
    encoder = RememberingEncoder()
    if cache and cache.exists():
        with np.load(cache) as stored:
            encoder.vectors = dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))
    known = len(encoder.vectors)
    yield encoder
    if cache and len(encoder.vectors) > known:
        with cache.open("wb") as file:
            np.savez(file, keys=list(encoder.vectors), vectors=list(encoder.vectors.values()))
