"""The embedded model, with or without a fitted file."""

from __future__ import annotations

import json

from runnerup.hashing import short_hash
from runnerup.models.local.features import Reader, Reading
from runnerup.models.local.files import REVISION
from runnerup.models.local.fitted import Head
from runnerup.models.local.unfitted import Parameters, unfitted_probabilities
from runnerup.models.local.words import Array
from runnerup.selection import Decision, Message, Step

_METHOD = 2  # Raise it with any change to the features that changes the answers.
_FEWEST_WORDS_ALONE = 3


class LocalModel:
    def __init__(self, reader: Reader, parameters: Parameters, head: Head | None = None) -> None:
        self.reader = reader
        self.parameters = parameters
        self._head = head
        fitted = head.file.checksum if head else ""
        self.identity = f"local {short_hash(json.dumps([_METHOD, REVISION, parameters, fitted]))}"

    def with_head(self, head: Head) -> LocalModel:
        return LocalModel(self.reader, self.parameters, head)

    def decide(self, step: Step, deadline: float) -> Decision:
        """Never stops at the deadline: tools that it has indexed make the next decision quick."""
        return self.decide_on(step, self.reader.read(step))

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
