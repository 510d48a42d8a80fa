"""The MiniLM sentence encoder on onnxruntime."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tokenizers import Tokenizer

from runnerup.models.local.files import EncoderFiles, fetch

Vector = NDArray[np.float32]

_MAX_TOKENS = 128
MAX_CHARACTERS = 2000


class Encoder:
    def __init__(self, files: EncoderFiles, threads: int) -> None:
        definition = json.loads(files.tokenizer.read_bytes())
        definition["padding"] = None
        definition["truncation"]["max_length"] = _MAX_TOKENS
        tokenizer: Any = Tokenizer.from_str(json.dumps(definition))
        # tokenizers 1.0 moved `encode` to a compiled object.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            str(files.weights), options, providers=["CPUExecutionProvider"]
        )

    def encode(self, text: str) -> Vector:
        """A unit vector for the start of the text."""
        readable = text[:MAX_CHARACTERS].encode(errors="replace").decode()
        ids = np.array([self._tokenizer.encode(readable).ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        vector: Vector = mean / np.linalg.norm(mean)
        return vector


@lru_cache(maxsize=1)
def shared_encoder(folder: str | None, threads: int) -> Encoder:
    return Encoder(fetch(folder), threads)
