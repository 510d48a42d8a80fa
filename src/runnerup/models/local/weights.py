"""The encoder's weights: the hub's base model plus the trained update in its bundle."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runnerup.models.local.session import Tensors, Vector

_ROWS_AT_ONCE = 4096


class BaseWeights:
    """A verified safetensors file of 32-bit floats.

    It is read in pieces and never mapped, which keeps memory low and lets the file be replaced.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self._header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self._start = file.tell()
        self.names = [name for name in self._header if name.endswith((".weight", ".bias"))]

    def read(self, name: str, dtype: type = np.float32) -> NDArray[Any]:
        entry = self._header[name]
        tensor: NDArray[Any] = np.empty(entry["shape"], dtype)
        with self._path.open("rb") as file:
            file.seek(self._start + entry["data_offsets"][0])
            for rows in np.array_split(tensor, math.ceil(len(tensor) / _ROWS_AT_ONCE)):
                rows[:] = np.frombuffer(file.read(4 * rows.size), "<f4").reshape(rows.shape)
        return tensor


def graph_weights(base: BaseWeights, trained: Tensors) -> dict[str, NDArray[Any]]:
    """By the names that the encoder's graph uses, with each matrix in 8 bits."""

    def tuned(name: str) -> Vector:
        weight = base.read(name)
        if f"{name}.update" in trained:
            weight += trained[f"{name}.update"] * trained[f"{name}.unit"]
        return weight

    weights = {"kinds": trained["kinds"]}
    for target, sources in _sources(base.names).items():
        weight = np.concatenate([tuned(name) for name in sources])
        if weight.ndim == 2:
            scale = np.abs(weight).max(axis=1) / 127
            weights[target.replace(".weight", ".scale")] = scale
            weight = np.ascontiguousarray(np.rint(weight / scale[:, None]).astype(np.int8).T)
        weights[target] = weight
    return weights


def _sources(names: list[str]) -> Mapping[str, list[str]]:
    """The graph joins each layer's query, key and value into one matrix."""
    sources = {}
    for name in names:
        if ".query." in name:
            parts = [name.replace("query", part) for part in ("query", "key", "value")]
            sources[name.replace(".query", "")] = parts
        elif name.startswith(("encoder.", "embeddings.LayerNorm")) and ".self." not in name:
            sources[name] = [name]
    return sources
