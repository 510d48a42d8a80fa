"""A chat model as decision model. `clients/` also serves the judge and the teacher."""

from __future__ import annotations

from dataclasses import replace

from runnerup.http.connections import HttpError
from runnerup.models.answers import refusal
from runnerup.models.chat import clients, logprobs, stated
from runnerup.models.chat.clients.common import Client, Options, Prompt, Reply
from runnerup.models.chat.replies import without_thinking
from runnerup.models.hosted.api import WHAT_IS_SENT, root_of
from runnerup.models.hosted.errors import as_decision_errors
from runnerup.models.hosted.question import WORDING_VERSION, Limits, Question
from runnerup.models.hosted.shrinking import Shrinker
from runnerup.selection import Decision, DecisionError, Step
from runnerup.settings import Settings, variable

_LIMITS = Limits(options=255, request_bytes=128 * 1024)
# Ollama 0.24 silently drops the start of a prompt over its context, and with it the options.
OLLAMA_DEFAULT_TOKENS = 4096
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
        ways, was_settled = self._ways, self._is_settled
        for way in ways:
            try:
                reply = self._complete(logprobs.prompt(question, way), deadline)
            except HttpError as error:
                is_refused = error.is_rejection or error.cause in _OTHER_REFUSALS
                if was_settled or error.is_too_long or not is_refused:
                    raise
                continue
            if without_thinking(reply.text):  # Else it spent its few tokens on thinking.
                if not reply.tokens:
                    break
                self._settle((way,))
                return _with_usage(logprobs.read(reply, question), reply)
        reply = self._complete(stated.prompt(question), deadline)
        self._settle(())
        return _with_usage(stated.read(reply, question), reply)

    def _settle(self, ways: tuple[Options, ...]) -> None:
        if not self._is_settled:
            self._ways, self._is_settled = ways, True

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
            settings.model, root_of(settings), settings.api_key, variable("api_key")
        )
    if client.provider == "ollama" and settings.max_input_tokens is None:
        settings = replace(settings, max_input_tokens=OLLAMA_DEFAULT_TOKENS)
    return ChatModel(client, settings)


def destination(settings: Settings) -> str:
    try:
        return f"{WHAT_IS_SENT}, to {clients.route(settings.model, root_of(settings))}"
    except DecisionError as error:
        return f"nothing, because {error}"
