"""What every chat client takes and gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from runnerup.formats.fields import to_json
from runnerup.formats.providers.chat_completions import write_step
from runnerup.selection import Step, ToolCall

Options = Mapping[str, Any]
"""More fields for a Chat Completions request."""


@dataclass(frozen=True, slots=True)
class Prompt:
    instructions: str
    """The same from one request to the next, so that a provider can cache it."""
    content: str
    """Users' text goes here only, and only inside JSON."""
    options: Options = field(default_factory=dict)


def bytes_in(prompt: Prompt | Step) -> int:
    if isinstance(prompt, Step):
        return len(to_json(write_step(prompt)).encode())
    return len(f"{prompt.instructions}{prompt.content}".encode(errors="replace"))


class Token(NamedTuple):
    text: str
    probabilities: dict[str, float]
    """Of this token, and of the likeliest others in its place."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str
    calls: tuple[ToolCall, ...] = ()
    """Where a step was sent."""
    is_refusal: bool = False
    is_cut_off: bool = False
    """It reached a limit on tokens, perhaps while it was still thinking."""
    tokens: tuple[Token, ...] = ()
    model_name: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class Client(Protocol):
    """Safe to share between threads."""

    provider: str
    logprob_options: tuple[Options, ...]
    """The ways in which this kind of server may take a request for logprobs, best first."""

    def complete(self, prompt: Prompt | Step, deadline: float) -> Reply:
        """One request, with no retries. Raises only `HttpError`."""
        ...


def name_unless_secret(name: Any, key: str | None) -> str | None:
    """A reply's model name goes on the span, and a server may echo the key there."""
    return name if isinstance(name, str) and not (key and key in name) else None
