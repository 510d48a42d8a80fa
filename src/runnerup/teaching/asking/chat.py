"""The chat model behind `--judge` or `--teacher`."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout

from runnerup.http.addresses import OPENAI, read_variable
from runnerup.http.connections import HttpError
from runnerup.models.chat import clients
from runnerup.models.chat.clients.anthropic import ANTHROPIC
from runnerup.models.chat.clients.common import Prompt, Reply, bytes_in
from runnerup.records.files.journal import resume_key
from runnerup.runtime.scope import own_work
from runnerup.selection import Step, UsageError
from runnerup.settings import parse_keywords
from runnerup.settings.model_kinds import KINDS, ModelSpec
from runnerup.support.retrying import LONGEST_PAUSE, with_retries
from runnerup.support.words import count_of

_TIMEOUT = 600
_BYTES_PER_TOKEN = 3.7  # As measured by benchmarks/review.
_PROBLEMS = {
    "connection": "cannot be reached",
    "timeout": f"took over {_TIMEOUT} s; lower --concurrency",
    "not_a_reply": "did not reply with a chat message",
    "over_context": "was not asked",
    "not_json": "did not reply with JSON",
}
_PROVIDER_KEYS = {"chat": OPENAI.key_variables[0], "anthropic": ANTHROPIC.key_variables[0]}


class NoAnswer(UsageError):
    """The model did not answer this question. Others may fare better."""


class TooLong(NoAnswer):
    """The question does not fit the model's context, which says nothing about the server."""


def chat_model_named(spelling: str) -> ModelSpec:
    """A name with no chat kind before it, such as `llama3:8b`, is a `chat:` model's."""
    kind, _, name = (part.strip() for part in spelling.partition(":"))
    named = ModelSpec(kind.lower(), name)
    return named if name and named.kind in KINDS and named.is_chat else ModelSpec("chat", spelling)


def tokens_in(prompt: Prompt | Step) -> int:
    return round(bytes_in(prompt) / _BYTES_PER_TOKEN)


def _is_temporary(error: BaseException) -> bool:
    if not isinstance(error, HttpError) or error.is_unpaid:
        return False
    return error.cause in ("408", "429", "connection") or error.cause[0] == "5"


class OfflineChat:
    """Retries, and explains failures by the flags of its `role`. Safe to share between threads."""

    def __init__(self, role: str, spelling: str, url: str | None, key: str | None = None) -> None:
        try:
            # An empty one, as from an unset shell variable, must not send text to the provider.
            root = None if url is None else parse_keywords({"base_url": url})["base_url"]
        except (UsageError, KeyError):
            example = "http://localhost:11434/v1"
            raise UsageError(f"--{role}-url must be an address such as {example}") from None
        self.model = chat_model_named(spelling)
        self.route = clients.route(self.model, root)
        self.server = resume_key(self.route, root)
        """Local servers often share a model's name, so a stored answer is kept with this."""
        self._role = role
        self._key_variable = f"{role.upper().replace('-', '_')}_API_KEY"
        key = read_variable(self._key_variable, "api_key") or key
        if not (key or root):
            self._key_variable = _PROVIDER_KEYS.get(self.model.kind, "the provider's key")
        try:
            with redirect_stdout(sys.stderr):  # litellm prints advice, which would spoil --json.
                self._client = clients.connect(self.model, root, key, f"--{role}-url")
        except HttpError as error:
            raise self._failure(error) from None
        self.provider = self._client.provider
        if self.model.kind == "litellm":
            vars(sys.modules["litellm"]).update(suppress_debug_info=True)

    def notice(self, what: str, prompts: Sequence[Prompt | Step]) -> str:
        """What to tell the user before these are sent."""
        calls, tokens = count_of(len(prompts), "call"), sum(map(tokens_in, prompts))
        size = f"in {calls}, about {tokens:,} input tokens"
        return f"Sending {what} to {self.model} at {self.route}, {size}."

    def ask(self, prompt: Prompt | Step) -> Reply:
        """Raises `NoAnswer`, or a plain `UsageError` where no other question could do better."""

        def attempt() -> Reply:
            with own_work():
                return self._client.complete(prompt, time.monotonic() + _TIMEOUT)

        try:
            return with_retries(attempt, _is_temporary)
        except HttpError as error:
            raise self._failure(error) from None

    @property
    def _name(self) -> str:
        return f"the {self._role} at {self.route}"

    def _failure(self, error: HttpError) -> UsageError:
        cause, flag = error.cause, f"--{self._role}"
        other = f"answered with status {cause}" if cause.isdecimal() else f"failed ({cause})"
        message = f"{self._name} {_PROBLEMS.get(cause, other)}"
        if error.is_too_long:
            return TooLong(f"{message}; its context is too small")
        if error.is_unpaid:
            return UsageError(f"{message}; the account has run out of credit")
        if _is_temporary(error) and (error.retry_after or 0) > LONGEST_PAUSE:
            wait = f"asks for a wait of {error.retry_after:.0f} s; run this again then"
            return UsageError(f"{self._name} {wait}")
        remedy = {
            "401": f"check {self._key_variable}",
            "403": f"check {self._key_variable}",
            "404": f"check {flag} for a wrong name, and that the address has a version such as /v1",
            "connection": f"check {flag}-url and the network",
            "litellm": "check the credentials and packages that litellm needs for this provider",
            "tls": "for a private CA, set SSL_CERT_FILE",
        }.get(cause)
        return UsageError(f"{message}; {remedy}") if remedy else NoAnswer(message)
