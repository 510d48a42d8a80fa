"""What the layers that are not trained make of each text. It is worked out once, and kept."""

import copy
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from runnerup.models.local.inputs import Text, clip
from training.network import LAYERS, Encoder, Packed

_SHORTEST_ROW, _ROWS_MULTIPLE, _TEXTS_AT_ONCE = 64, 16, 64


class Frozen(NamedTuple):
    states: Tensor
    """A row for each token."""
    topic: Tensor
    """The whole text's embedding before this stage of training."""


class FrozenLayers:
    def __init__(
        self, encoder: Encoder, count: int, tokenize: Callable[[str], list[int]], folder: Path
    ) -> None:
        self.count = count
        self._encoder = copy.deepcopy(encoder, {id(encoder.base): encoder.base})
        self._tokenize, self._folder = tokenize, folder
        self._known: dict[tuple[int, str], Frozen] = {}
        self._unsaved: list[tuple[int, str]] = []
        folder.mkdir(exist_ok=True)
        for path in folder.glob("*.pt"):
            keys, lengths, states, topics = torch.load(path, mmap=True)
            self._known |= zip(keys, map(Frozen, states.split(lengths), topics), strict=True)

    def of(self, texts: Iterable[Text]) -> list[Frozen]:
        keys = [(int(text.kind), text.content) for text in texts]
        new = [key for key in dict.fromkeys(keys) if key not in self._known]
        for start in range(0, len(new), _TEXTS_AT_ONCE):
            self._encode(new[start : start + _TEXTS_AT_ONCE])
        return [self._known[key] for key in keys]

    def save(self) -> None:
        if keys := self._unsaved:
            states, topics = zip(*(self._known[key] for key in keys), strict=True)
            partial = self._folder / "partial"
            lengths = list(map(len, states))
            torch.save((keys, lengths, torch.cat(states), torch.stack(topics)), partial)
            partial.replace(self._folder / f"{len(self._known)}.pt")
            self._unsaved = []

    @torch.no_grad()
    def _encode(self, keys: list[tuple[int, str]]) -> None:
        encoded = [clip(self._tokenize(content), kind) for kind, content in keys]
        packed, order = pack(encoded, [kind for kind, _ in keys])
        lower = self._encoder(self._encoder.embed(packed), packed, range(self.count))
        upper = self._encoder(lower, packed, range(self.count, LAYERS))
        lengths = list(map(len, encoded))
        states, outputs = (x.flatten(0, 1)[order] for x in (lower.bfloat16(), upper.float()))
        sums = torch.stack([output.sum(0) for output in outputs.split(lengths)])
        topics = torch.nn.functional.normalize(sums, dim=-1)
        self._known |= zip(keys, map(Frozen, states.split(lengths), topics), strict=True)
        self._unsaved += keys


def pack(encoded: list[list[int]], kinds: list[int]) -> tuple[Packed, Tensor]:
    width = max(_SHORTEST_ROW, -(-max(map(len, encoded)) // _ROWS_MULTIPLE) * _ROWS_MULTIPLE)
    used: list[int] = []
    starts = {}
    for number in sorted(range(len(encoded)), key=lambda n: -len(encoded[n])):
        size = len(encoded[number])
        row = next((n for n, taken in enumerate(used) if taken + size <= width), len(used))
        if row == len(used):
            used.append(0)
        starts[number] = row * width + used[row]
        used[row] += size
    table = np.zeros((len(Packed._fields), len(used) * width), np.int64)
    table[-1] = -1
    order = []
    for number, tokens in enumerate(encoded):
        places = range(starts[number], starts[number] + len(tokens))
        for field, value in enumerate((tokens, range(len(tokens)), kinds[number], number)):
            table[field, places.start : places.stop] = value
        order += places
    return Packed(*torch.from_numpy(table).unflatten(1, (-1, width))), torch.tensor(order)
