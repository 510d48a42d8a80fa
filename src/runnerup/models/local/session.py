"""onnxruntime and the tokenizer, set up to be quiet guests in the host's process."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from runnerup.formats.fields import encodable
from runnerup.models.local.guard import no_fork

# onnxruntime reports to Microsoft unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime  # type: ignore[import-untyped]

Vector = NDArray[np.float32]
Array = NDArray[np.float64]
Tensors = Mapping[str, NDArray[Any]]


class Session:
    """One ONNX graph, from bytes or a path. `weights` are those that the graph leaves out."""

    def __init__(self, graph: bytes | str, threads: int, weights: Tensors | None = None) -> None:
        self._graph = graph
        self._threads = min(threads, os.cpu_count() or 1)
        self._weights = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(array)
            for name, array in (weights or {}).items()
        }
        self._arrays = weights  # The values above only point into these.
        self._start()

    def _start(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.inter_op_num_threads = 1
        # Idle threads would otherwise burn the host's CPU between decisions.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if self._weights:
            options.add_external_initializers(list(self._weights), list(self._weights.values()))
        self._session = onnxruntime.InferenceSession(
            self._graph, options, providers=["CPUExecutionProvider"]
        )
        self._process = os.getpid()
        if self._threads > 1:
            # Never freed: in a forked child, that would wait for threads that it does not have.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))

    def run(self, inputs: Tensors) -> list[Vector]:
        with no_fork:
            if self._threads > 1 and self._process != os.getpid():
                self._start()
            outputs: list[Vector] = self._session.run(None, inputs)
        return outputs


def tokenizer_of(definition: Mapping[str, Any]) -> Callable[[str], list[int]]:
    tokenizer: Any = Tokenizer.from_str(json.dumps({**definition, "padding": None}))
    # tokenizers 1.0 moved `encode` to a compiled object.
    ready = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def tokenize(text: str) -> list[int]:
        with no_fork:
            return list(ready.encode(encodable(text)).ids)

    return tokenize


def whole_words(definition: Mapping[str, Any]) -> frozenset[str]:
    """The words that an English tokenizer reads in one piece."""
    return frozenset(filter(str.isalpha, definition["model"]["vocab"]))
