"""The embedded model, with or without a fitted file."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from runnerup.formats.handoffs import with_agents_as_tools, without_opening_handoff
from runnerup.models.local.bundle import Bundle
from runnerup.models.local.encoder import Encoder
from runnerup.models.local.files import EncoderFiles
from runnerup.models.local.fitted import Head
from runnerup.models.local.fitted_file import FittedFile
from runnerup.models.local.probabilities import Calibration, calibrated, flattened
from runnerup.models.local.reader import Reader, Reading
from runnerup.models.local.session import Array, Session
from runnerup.selection import Decision, Step
from runnerup.support.diagnostics import warn
from runnerup.support.hashing import short_hash

_NOTABLY_FOREIGN = 1 / 3
"""A share of the steps so far. The odd visitor from abroad is no reason to change encoder."""


@dataclass
class LocalModel:
    bundle: Bundle
    reader: Reader
    calibration: Calibration
    head: Head | None = None

    def __post_init__(self) -> None:
        fitted = self.head.file.checksum if self.head else ""
        self._steps = self._foreign_steps = 0
        self.identity = f"local {short_hash(self.bundle.method + fitted)}"

    @classmethod
    def load(cls, bundle: Bundle, files: EncoderFiles, threads: int) -> LocalModel:
        with np.load(bundle.weights) as trained:
            head = Session(trained["head"].tobytes(), 1)
            reader = Reader(Encoder(files, trained, threads), head, bundle.layout)
            return cls(bundle, reader, json.loads(trained["calibration"].tobytes()))

    def with_file(self, fitted: FittedFile) -> LocalModel:
        """Raises `ValueError` unless its weights fit its tools."""
        return replace(self, head=Head(fitted, self.bundle.layout))

    def decide(self, step: Step, deadline: float) -> Decision:
        """Never stops at the deadline: tools that it has encoded make the next decision quick."""
        return self.decide_many([step])[0]

    def decide_many(self, steps: Sequence[Step]) -> list[Decision]:
        """The same decisions as `decide`, made quicker by encoding the steps together."""
        return list(map(self.decide_on, steps, self.reader.read(list(map(self._to_read, steps)))))

    def _to_read(self, step: Step) -> Step:
        """The network was not trained on handoffs. A fitted file knows them as it met them."""
        if self.head is None:
            return with_agents_as_tools(without_opening_handoff(step))
        return step if "after_result" in self.head.file.phases else without_opening_handoff(step)

    def decide_on(self, step: Step, reading: Reading) -> Decision:
        probabilities = self.unfitted_probabilities(step, reading)
        if self.head:
            probabilities = self.head.probabilities(step, reading, probabilities)
        self._steps += 1
        if reading.is_foreign and not (self.head and self.head.file.other_languages):
            self._note_language()
            probabilities = flattened(probabilities)
        elif not reading.conversation.slots.request.content:
            probabilities = flattened(probabilities)
        options = zip(step.options, probabilities.tolist(), strict=True)
        return Decision.from_probabilities(dict(options))

    def unfitted_probabilities(self, step: Step, reading: Reading) -> Array:
        constants = self.calibration[reading.conversation.phase]
        return calibrated(reading.scores, *constants, tool_required=step.tool_required)

    def _note_language(self) -> None:
        self._foreign_steps += 1
        if self._foreign_steps < _NOTABLY_FOREIGN * self._steps:
            return
        remedy = "fit again with" if self.head else "set"
        warn(
            "embedded model's language",
            "many messages, or most tool descriptions, did not look like English, so the embedded "
            f"model is unsure. For other languages, {remedy} RUNNERUP_ENCODER=multilingual.",
            once=True,
        )
