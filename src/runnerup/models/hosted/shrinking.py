"""Finding, by asking again, how large a question a server takes."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from runnerup.http.connections import HttpError
from runnerup.models.hosted.question import Limits, Question
from runnerup.selection import Step
from runnerup.settings import FEWEST_INPUT_TOKENS, Settings
from runnerup.support.diagnostics import warn

Answer = TypeVar("Answer")

LETTERS = 26
"""vLLM and Ollama name each option by a letter, so they take no more."""

BYTES_PER_TOKEN = 3
_FEWEST_BYTES = FEWEST_INPUT_TOKENS * BYTES_PER_TOKEN
# One odd conversation must not shrink every later question for the life of the process.
_REMEMBERED_SECONDS = 600.0


class Shrinker:
    """Holds the limits that last worked. Threads may race to set them, and either's will do.

    With `guesses`, any rejected request may have been too large: servers word that in many ways.
    """

    def __init__(self, usual: Limits, settings: Settings, *, guesses: bool = False) -> None:
        tokens = settings.max_input_tokens
        self._given = Limits(
            settings.max_options or usual.options,
            tokens * BYTES_PER_TOKEN if tokens else usual.request_bytes,
        )
        self._guesses = guesses
        self._learned = (self._given, 0.0)
        self.identity = f"options {self._given.options}" + (f" tokens {tokens}" if tokens else "")

    def ask(self, step: Step, send: Callable[[Question], Answer]) -> Answer:
        learned, until = self._learned
        first = limits = learned if time.monotonic() < until else self._given
        question = Question.of(step, limits)
        while True:
            try:
                answer = send(question)
                break
            except HttpError as error:
                may_help = error.is_too_long or (self._guesses and error.is_rejection)
                smaller = self._smaller(limits, question) if may_help else limits
                rejected, question, limits = question, Question.of(step, smaller), smaller
                if question == rejected:
                    raise
        if limits != first:
            self._learned = (limits, time.monotonic() + _REMEMBERED_SECONDS)
            self._say(limits)
        return answer

    def _smaller(self, limits: Limits, rejected: Question) -> Limits:
        if self._guesses and len(rejected.options) > LETTERS:
            return limits._replace(options=LETTERS)
        half = min(rejected.size, limits.request_bytes) // 2
        return limits._replace(request_bytes=max(half, _FEWEST_BYTES))

    def _say(self, limits: Limits) -> None:
        settings = []
        if limits.options != self._given.options:
            settings.append(f"RUNNERUP_MAX_OPTIONS={limits.options}")
        if limits.request_bytes != self._given.request_bytes:
            settings.append(f"RUNNERUP_MAX_INPUT_TOKENS={limits.request_bytes // BYTES_PER_TOKEN}")
        warn(
            "shrunk question",
            "the decision model's server refused a question and took a smaller one, so it now "
            f"sees fewer tools or less text. Set {' and '.join(settings)} to ask that way from "
            "the start. Chat calls keep all their tools and messages.",
            once=True,
        )
