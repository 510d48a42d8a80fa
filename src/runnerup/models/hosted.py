"""What the decision APIs share: finding the address and the key, asking, and reading the answer."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from runnerup.formats.fields import get
from runnerup.models import question
from runnerup.models.answers import invalid_reply, refusal, unit_number, unknown_option
from runnerup.models.question import Limits, Question
from runnerup.models.transport import Endpoint
from runnerup.selection import Decision, DecisionError, Step
from runnerup.settings import CHECKS, Settings, variable


@dataclass(frozen=True, slots=True, kw_only=True)
class Api:
    """One provider's wire shape."""

    public_root: str
    path: str
    url_variable: str
    url_variable_has_version: bool
    key_variables: tuple[str, ...]
    key_header: Callable[[str], Mapping[str, str]] = lambda key: {"Authorization": f"Bearer {key}"}
    account_headers: tuple[tuple[str, str], ...] = ()
    """Headers that say whom to bill, each with the variable that the provider's SDK reads."""
    limits: Limits
    write: Callable[[Question], dict[str, Any]]
    """The request's body, the model's name aside."""

    def url(self, settings: Settings) -> str:
        root = urlsplit(settings.base_url or self._root_from_variable() or self.public_root)
        return root._replace(path=root.path.rstrip("/") + self.path).geturl()

    def _root_from_variable(self) -> str | None:
        # Raises if it is mistyped: the user meant their text to go there, whatever the model.
        _variable(variable("base_url"), "base_url")
        root = _variable(self.url_variable, "base_url")
        if root and not self.url_variable_has_version and not re.search(r"/v\d\w*$", root):
            return f"{root}/v1"
        return root

    def key(self, settings: Settings) -> str | None:
        """A provider's own key never goes to `RUNNERUP_BASE_URL`."""
        if settings.api_key or settings.base_url:
            return settings.api_key
        key = next(filter(None, (_variable(name, "api_key") for name in self.key_variables)), None)
        if key is None and self.url(settings) == self.public_root + self.path:
            raise DecisionError(
                f"there is no API key; set {self.key_variables[0]} or RUNNERUP_API_KEY",
                error_type="no_api_key",
            )
        return key

    def account(self, settings: Settings) -> dict[str, str]:
        named = () if settings.base_url else self.account_headers
        return {header: value for header, name in named if (value := _variable(name, "api_key"))}


def _variable(name: str, like_setting: str) -> str | None:
    value = os.environ.get(name, "").strip()
    parse, allowed = CHECKS[like_setting]
    try:
        return str(parse(value)) if value else None
    except ValueError:
        raise DecisionError(f"{name} is not valid; use {allowed}", error_type="setting") from None


class HostedModel:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._name = settings.model.name
        self._write = api.write
        self._limits = api.limits._replace(options=settings.max_options or api.limits.options)
        self._key = api.key(settings)
        login = api.key_header(self._key) if self._key else {}
        self._endpoint = Endpoint(api.url(settings), {**login, **api.account(settings)})
        self.identity = (
            f"{settings.model} wording {question.WORDING_VERSION} options {self._limits.options}"
        )

    def decide(self, step: Step, deadline: float) -> Decision:
        asked = Question.of(step, self._limits)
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
