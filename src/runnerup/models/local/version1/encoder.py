"""The MiniLM sentence encoder on onnxruntime."""

from __future__ import annotations

import json

import numpy as np

from runnerup.models.local.files import EncoderFiles
from runnerup.models.local.session import Session, Vector, tokenizer_of, whole_words

DIMENSIONS = 384
MAX_CHARACTERS = 2000
_MAX_TOKENS = 128


class Encoder:
    def __init__(self, files: EncoderFiles, threads: int) -> None:
        definition = json.loads(files.tokenizer.read_bytes())
        definition["truncation"]["max_length"] = _MAX_TOKENS
        self.vocabulary = whole_words(definition)
        self._tokenize = tokenizer_of(definition)
        self._session = Session(str(files.weights), threads)

    def encode(self, text: str) -> Vector:
        """A unit vector for the start of the text."""
        ids = np.array([self._tokenize(text[:MAX_CHARACTERS])], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        total = self._session.run(inputs)[0][0].sum(axis=0)
        vector: Vector = total / np.linalg.norm(total)
        return vector
