"""A chat model as decision model. `clients/` also serves the judge and the teacher."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from runnerup.http.connections import HttpError
from runnerup.models.answers import refusal
from runnerup.models.chat import clients, logprobs, stated
from runnerup.models.chat.clients import ollama
from runnerup.models.chat.clients.common import Client, Options, Prompt, Reply
from runnerup.models.hosted.api import WHAT_IS_SENT, root_of
from runnerup.models.hosted.errors import as_decision_errors
from runnerup.models.hosted.question import WORDING_VERSION, Limits, Question
from runnerup.models.hosted.shrinking import Shrinker
from runnerup.selection import Decision, Step
from runnerup.settings import Settings, variable

_LIMITS = Limits(options=255, request_bytes=128 * 1024)
# OpenAI refuses logprobs for some models with 403, and llama-cpp-python 0.3 with 500.
_OTHER_REFUSALS = ("403", "500", "501")


class ChatModel:
    """Tries the client's ways of asking for logprobs, then asks for stated probabilities.

    The first way that gets an answer is kept, since a threshold holds for one way only.
    """

    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._spec = settings.model
        self._shrinker = Shrinker(_LIMITS, settings)
        self._ways = client.logprob_options
        self._is_settled = False
        self.provider = client.provider

    @property
    def identity(self) -> str:
        source = logprobs.SOURCE if self._ways else stated.SOURCE
        return f"{self._spec} wording {WORDING_VERSION} {source} {self._shrinker.identity}"

    def decide(self, step: Step, deadline: float) -> Decision:
        with as_decision_errors():
            return self._shrinker.ask(step, lambda asked: self._ask(asked, deadline))

    def _ask(self, question: Question, deadline: float) -> Decision:
        crashed: list[Options] = []
        answered = self._ask_for_logprobs(self._ways, question, deadline, crashed)
        way, reply = answered or (None, self._complete(stated.prompt(question), deadline))
        # The server is up now, so a way that crashes it again is no passing failure.
        way, reply = self._ask_for_logprobs(crashed, question, deadline, []) or (way, reply)
        if not self._is_settled:
            self._ways, self._is_settled = (way,) if way else (), True
        read = logprobs.read if way else stated.read
        return _with_usage(read(reply, question), reply)

    def _ask_for_logprobs(
        self, ways: Sequence[Options], question: Question, deadline: float, crashed: list[Options]
    ) -> tuple[Options, Reply] | None:
        """The first way that gives them. Those that got status 500 are added to `crashed`."""
        is_only_way = self._is_settled and ways is self._ways
        for way in ways:
            try:
                reply = self._complete(logprobs.prompt(question, way), deadline)
            except HttpError as error:
                is_refused = error.is_rejection or error.cause in _OTHER_REFUSALS
                if is_only_way or error.is_too_long or not is_refused:
                    raise
                if error.cause == "500":
                    crashed.append(way)
                continue
            if not logprobs.is_still_thinking(reply, question):
                return (way, reply) if reply.tokens else None
        return None

    def _complete(self, prompt: Prompt, deadline: float) -> Reply:
        reply = self._client.complete(prompt, deadline)
        if reply.is_refusal:
            raise refusal()
        return reply


def _with_usage(decision: Decision, reply: Reply) -> Decision:
    return replace(
        decision,
        model_name=reply.model_name,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
    )


def load(settings: Settings) -> ChatModel:
    with as_decision_errors():
        client = clients.connect(
            settings.model,
            root_of(settings),
            settings.api_key,
            variable("api_key"),
            context_tokens=settings.max_input_tokens,
        )
    if client.provider == ollama.PROVIDER and settings.max_input_tokens is None:
        settings = replace(settings, max_input_tokens=ollama.context_tokens())
    return ChatModel(client, settings)


def destination(settings: Settings) -> str:
    return f"{WHAT_IS_SENT}, to {clients.route(settings.model, root_of(settings))}"
