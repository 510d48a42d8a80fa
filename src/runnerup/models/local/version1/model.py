"""The embedded model, with or without a fitted file."""

from __future__ import annotations

import json
from collections.abc import Sequence

from runnerup.models.local.files import VERSION_1_BASE, EncoderFiles
from runnerup.models.local.fitted_file import FittedFile
from runnerup.models.local.version1.encoder import Encoder
from runnerup.models.local.version1.features import Reader, Reading
from runnerup.models.local.version1.fitted import Head
from runnerup.models.local.version1.unfitted import (
    Parameters,
    shipped_parameters,
    unfitted_probabilities,
)
from runnerup.models.local.version1.words import Array
from runnerup.selection import Decision, Message, Step
from runnerup.support.hashing import short_hash

_METHOD = 2
_FEWEST_WORDS_ALONE = 3


class LocalModel:
    def __init__(self, reader: Reader, parameters: Parameters, head: Head | None = None) -> None:
        self.reader = reader
        self.parameters = parameters
        self._head = head
        fitted = head.file.checksum if head else ""
        parts = [_METHOD, VERSION_1_BASE.revision, parameters, fitted]
        self.identity = f"local {short_hash(json.dumps(parts))}"

    @classmethod
    def load(cls, files: EncoderFiles, threads: int) -> LocalModel:
        return cls(Reader(Encoder(files, threads)), shipped_parameters())

    def with_file(self, fitted: FittedFile) -> LocalModel:
        """Raises `ValueError` unless its weights fit its tools."""
        return LocalModel(self.reader, self.parameters, Head(fitted))

    def decide(self, step: Step, deadline: float) -> Decision:
        """Never stops at the deadline: tools that it has indexed make the next decision quick."""
        return self.decide_on(step, self.reader.read(step))

    def decide_many(self, steps: Sequence[Step]) -> list[Decision]:
        """One at a time, since a batch would change its encoder's rounding."""
        return [self.decide(step, 0) for step in steps]

    def decide_on(self, step: Step, reading: Reading) -> Decision:
        probabilities = self._probabilities(step, reading).tolist()
        return Decision.from_probabilities(dict(zip(step.options, probabilities, strict=True)))

    def _probabilities(self, step: Step, reading: Reading) -> Array:
        if self._head is None:
            return unfitted_probabilities(reading, self.parameters)
        if self._is_late_opening(reading, self._head) and any(
            map(self._head.file.knows, step.tools)
        ):
            alone = Step((Message("user", step.user_text),), step.tools, step.tool_required)
            reading = self.reader.read(alone)
        unfitted = unfitted_probabilities(reading, self.parameters)
        return self._head.probabilities(reading, unfitted, step.tools)

    @staticmethod
    def _is_late_opening(reading: Reading, head: Head) -> bool:
        """A file that knows only openings still knows a first request that follows a greeting."""
        cues = reading.cues
        return (
            reading.phase == "follow_up"
            and head.file.phases == ["opening"]
            and not (reading.calls or cues.was_asked or cues.was_proposed)
            and not (cues.affirms or cues.declines or cues.closes)
            and len(reading.user_text.split()) >= _FEWEST_WORDS_ALONE
        )
