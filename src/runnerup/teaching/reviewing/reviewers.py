"""The reviewer of a command, which waits and retries where the live one would give up."""

from __future__ import annotations

from dataclasses import replace

from runnerup import models
from runnerup.models import reviewer
from runnerup.models.reviewer import question
from runnerup.runtime.scope import own_work
from runnerup.selection import DecisionError, Review, UsageError, Write
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec
from runnerup.teaching.asking.chat import NoAnswer, OfflineChat, TooLong, tokens_in


class ChatReviewer:
    def __init__(self, model: ModelSpec, settings: Settings) -> None:
        root, key = reviewer.access(model, settings, "--reviewer-url")
        self._chat = OfflineChat("reviewer", str(model), root, key)
        self.info = replace(models.describe(model), provider=self._chat.provider)
        self.route = self._chat.route
        self.identity = [str(model), self._chat.server, question.INSTRUCTIONS]

    def tokens_for(self, write: Write) -> int:
        return tokens_in(question.prompt(write))

    def review(self, write: Write) -> Review:
        """Raises `NoAnswer`, or a plain `UsageError` where no other write could do better."""
        for prompt in question.prompts(write):
            try:
                return reviewer.checked(reviewer.read(self._chat.ask(prompt)), write)
            except TooLong as error:
                failure = error
            except DecisionError as error:
                raise NoAnswer(reviewer.in_own_terms(error)) from None
        raise failure


class PythonReviewer:
    def __init__(self, model: ModelSpec, settings: Settings) -> None:
        try:
            self._function = reviewer.load(model, settings)
        except DecisionError as error:
            raise UsageError(reviewer.in_own_terms(error)) from None
        self._timeout = settings.review_timeout
        self.info = models.describe(model)
        self.route = f"your own {model.name}"
        self.identity = [str(model)]

    def tokens_for(self, write: Write) -> int:
        return 0

    def review(self, write: Write) -> Review:
        try:
            with own_work():
                return reviewer.ask(self._function, write, self._timeout)
        except DecisionError as error:
            raise NoAnswer(reviewer.in_own_terms(error)) from None


OfflineReviewer = ChatReviewer | PythonReviewer


def connect(model: ModelSpec, settings: Settings) -> OfflineReviewer:
    return (ChatReviewer if model.is_chat else PythonReviewer)(model, settings)
