"""Ollama 0.24 silently drops the start of a prompt over its context, and with it the question."""

from __future__ import annotations

from runnerup.http.addresses import read_variable
from runnerup.http.connections import HttpError
from runnerup.models.chat.clients.common import Client, Prompt, Reply, bytes_in
from runnerup.models.hosted.shrinking import BYTES_PER_TOKEN
from runnerup.selection import Step
from runnerup.support.diagnostics import warn

PROVIDER = "ollama"
_DEFAULT_TOKENS = 4096
_VARIABLE = "OLLAMA_CONTEXT_LENGTH"


def context_tokens() -> int:
    """Ollama's own variable, which its Chat Completions API neither reports nor overrides."""
    return int(read_variable(_VARIABLE, "max_input_tokens") or _DEFAULT_TOKENS)


class WithinContext:
    """Refuses a prompt that may be over the context, as other servers do themselves."""

    def __init__(self, client: Client, tokens: int) -> None:
        self._client = client
        self._tokens = tokens
        self.provider = client.provider
        self.logprob_options = client.logprob_options

    def complete(self, prompt: Prompt | Step, deadline: float) -> Reply:
        if (tokens := bytes_in(prompt) // BYTES_PER_TOKEN) > self._tokens:
            warn(
                "ollama's context",
                f"a question of about {tokens:,} tokens was not sent to Ollama, which silently "
                f"cuts what exceeds its context of {self._tokens:,}. Set {_VARIABLE} higher, both "
                "for Ollama's server and here.",
                once=True,
            )
            raise HttpError("over_context", is_too_long=True)
        return self._client.complete(prompt, deadline)
