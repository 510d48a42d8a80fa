"""The trained encoder, which reads each text alone."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from runnerup.models.local.files import EncoderFiles
from runnerup.models.local.inputs import Text, clip
from runnerup.models.local.session import Session, Tensors, Vector, tokenizer_of, whole_words
from runnerup.models.local.weights import BaseWeights, graph_weights

# Enough for full speed, and little enough that a fork or an exit does not wait long for a batch.
_BATCH_TOKENS = 256


class Encoding(NamedTuple):
    summary: Vector
    tokens: Vector
    """A row for each token."""


class Encoder:
    def __init__(self, files: EncoderFiles, trained: Tensors, threads: int) -> None:
        definition = json.loads(files.tokenizer.read_bytes()) | {"truncation": None}
        is_english = definition["model"]["type"] == "WordPiece"
        self.vocabulary = whole_words(definition) if is_english else None
        """The English words that it reads whole. `None` if it reads many languages."""
        self._tokenize = tokenizer_of(definition)
        base = BaseWeights(files.weights)
        self._words = base.read("embeddings.word_embeddings.weight", np.float16)
        self._positions = base.read("embeddings.position_embeddings.weight")
        self._positions += base.read("embeddings.token_type_embeddings.weight")[0]
        self._session = Session(trained["encoder"].tobytes(), threads, graph_weights(base, trained))

    def encode(self, texts: Iterable[Text]) -> dict[Text, Encoding]:
        """Texts of one length share a batch. So none is padded, and none affects another."""
        by_length = defaultdict(list)
        for text in texts:
            tokens = clip(self._tokenize(text.content), text.kind)
            by_length[len(tokens)].append((text, tokens))
        encodings = {}
        for length, alike in by_length.items():
            size = _BATCH_TOKENS // length
            for start in range(0, len(alike), size):
                batch, ids = zip(*alike[start : start + size], strict=True)
                inputs = {
                    "embedded": self._words[np.array(ids)] + self._positions[:length],
                    "kind": np.array([[text.kind] for text in batch], np.int64),
                }
                for text, summary, rows in zip(batch, *self._session.run(inputs), strict=True):
                    # Copied, or one cached text would keep its whole batch in memory.
                    encodings[text] = Encoding(summary.copy(), rows.copy())
        return encodings
