"""What the decision APIs share: asking the question, and reading the answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from runnerup.formats.fields import get
from runnerup.http.addresses import Provider, hosted_by, read_variable
from runnerup.http.client import Endpoint
from runnerup.http.connections import proxy_for
from runnerup.models.answers import invalid_reply, refusal, unit_number, unknown_option
from runnerup.models.hosted import question
from runnerup.models.hosted.errors import as_decision_errors
from runnerup.models.hosted.question import Limits, Question
from runnerup.models.hosted.shrinking import Shrinker
from runnerup.selection import Decision, Step
from runnerup.settings import Settings, variable, without_secrets

WHAT_IS_SENT = "the conversation, tool names and descriptions"


@dataclass(frozen=True, slots=True, kw_only=True)
class Api:
    """One provider's wire shape."""

    provider: Provider
    path: str
    limits: Limits
    limits_vary: bool = False
    """Other servers speak this shape, with lower limits of their own."""
    write: Callable[[Question], dict[str, Any]]
    """The request's body, the model's name aside."""

    def url(self, settings: Settings) -> str:
        return self.provider.url(self.path, root_of(settings))

    def load(self, settings: Settings) -> HostedModel:
        return HostedModel(self, settings)

    def destination(self, settings: Settings) -> str:
        return f"{WHAT_IS_SENT}, to {route_to(self.url(settings))}"


def root_of(settings: Settings) -> str | None:
    # Raises if it is mistyped: the user meant their text to go there, whatever the model.
    if not settings.base_url:
        read_variable(variable("base_url"), "base_url")
    return settings.base_url


def route_to(url: str) -> str:
    proxy = proxy_for(url)
    return without_secrets(url) + (f" through {without_secrets(proxy)}" if proxy else "")


class HostedModel:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._name = settings.model.name
        self._write = api.write
        self._shrinker = Shrinker(api.limits, settings, guesses=api.limits_vary)
        url = api.url(settings)
        self.provider = hosted_by(url)
        self._key = api.provider.key(settings.base_url, settings.api_key, variable("api_key"))
        with as_decision_errors():
            self._endpoint = Endpoint(url, api.provider.headers(settings.base_url, self._key))
        self.identity = (
            f"{settings.model} wording {question.WORDING_VERSION} {self._shrinker.identity}"
        )

    def decide(self, step: Step, deadline: float) -> Decision:
        with as_decision_errors():
            return self._shrinker.ask(step, lambda asked: self._ask(asked, deadline))

    def _ask(self, asked: Question, deadline: float) -> Decision:
        reply = self._endpoint.post({"model": self._name, **self._write(asked)}, deadline)
        try:
            decision = _read(reply, asked.options)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise invalid_reply("is not in the format of this provider's decision API") from None
        if self._key and self._key in str(decision.model_name):
            return replace(decision, model_name=None)
        return decision


def _read(reply: Any, options: Mapping[str, str | None]) -> Decision:
    """OpenAI lists answers and probabilities; System One and Gemini key them by name."""
    reply = reply.get("result") or reply  # Cloudflare wraps the reply.
    answers = reply.get("answers")
    if not answers and get(reply.get("prompt_feedback"), "block_reason"):
        raise refusal()
    answer = answers[0] if isinstance(answers, list) else answers[question.NAME]
    if answer.get("type") == "refusal":
        raise refusal()
    given = answer["probabilities"]
    if isinstance(given, list):
        given = {entry["value"]: entry["probability"] for entry in given}
    if not given.keys() <= options.keys() or answer["choice"] not in given:
        raise unknown_option()
    derived = Decision.from_probabilities(
        {option: unit_number(given.get(label, 0.0)) for label, option in options.items()}
    )
    confidence, usage = answer.get("confidence"), reply.get("usage")
    return Decision(
        options[answer["choice"]],
        derived.confidence if confidence is None else confidence,
        derived.probabilities,
        model_name=reply.get("model"),
        input_tokens=get(usage, "input_tokens", "total_input_tokens"),
        output_tokens=get(usage, "output_tokens", "total_output_tokens"),
    )
