"""The MiniLM sentence encoder on onnxruntime."""

from __future__ import annotations

import ctypes
import json
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from runnerup.formats.fields import encodable
from runnerup.models.local.files import EncoderFiles, no_fork

# onnxruntime reports to Microsoft unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime  # type: ignore[import-untyped]

Vector = NDArray[np.float32]

DIMENSIONS = 384
MAX_CHARACTERS = 2000
_MAX_TOKENS = 128


class Encoder:
    def __init__(self, files: EncoderFiles, threads: int) -> None:
        definition = json.loads(files.tokenizer.read_bytes())
        definition["padding"] = None
        definition["truncation"]["max_length"] = _MAX_TOKENS
        self.vocabulary = frozenset(filter(str.isalpha, definition["model"]["vocab"]))
        """The words that it reads whole."""
        tokenizer: Any = Tokenizer.from_str(json.dumps(definition))
        # tokenizers 1.0 moved `encode` to a compiled object.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self._weights = files.weights
        self._threads = min(threads, os.cpu_count() or 1)
        self._start()

    def _start(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.inter_op_num_threads = 1
        # Idle threads would otherwise burn the host's CPU between decisions.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            str(self._weights), options, providers=["CPUExecutionProvider"]
        )
        self._process = os.getpid()
        if self._threads > 1:
            # Never freed: in a forked child, that would wait for threads that it does not have.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))

    def encode(self, text: str) -> Vector:
        """A unit vector for the start of the text."""
        readable = encodable(text[:MAX_CHARACTERS])
        with no_fork:
            if self._threads > 1 and self._process != os.getpid():
                self._start()
            ids = np.array([self._tokenizer.encode(readable).ids], dtype=np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            total = self._session.run(None, inputs)[0][0].sum(axis=0)
        vector: Vector = total / np.linalg.norm(total)
        return vector
