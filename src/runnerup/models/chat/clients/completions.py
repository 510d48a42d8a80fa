"""`chat:NAME`: any server that speaks OpenAI's Chat Completions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import read_call, read_text
from runnerup.formats.providers.chat_completions import write_step
from runnerup.http.addresses import OPENAI, hosted_by
from runnerup.http.client import Endpoint
from runnerup.http.connections import HttpError
from runnerup.models.chat.clients.common import Options, Prompt, Reply, Token, name_unless_secret
from runnerup.models.hosted.api import route_to
from runnerup.selection import Step

_PATH = "/chat/completions"
_ANSWER_TOKENS = 24  # A name is known by its first word, so the rest may be cut off.
_SHORT = {"logprobs": True, "temperature": 0, "max_tokens": _ANSWER_TOKENS}
LOGPROB_OPTIONS: tuple[Options, ...] = (
    {**_SHORT, "top_logprobs": 20},
    # OpenAI's reasoning models refuse `max_tokens`, and give logprobs only while not reasoning.
    {
        "logprobs": True,
        "top_logprobs": 20,
        "reasoning_effort": "none",
        "max_completion_tokens": _ANSWER_TOKENS,
    },
    {**_SHORT, "top_logprobs": 5},  # A server may cap the number, as vLLM's --max-logprobs does.
)


class Completions:
    logprob_options = LOGPROB_OPTIONS

    def __init__(self, name: str, root: str | None, key: str | None, key_setting: str) -> None:
        url = OPENAI.url(_PATH, root)
        self._name = name
        self._key = OPENAI.key(root, key, key_setting)
        self._endpoint = Endpoint(url, OPENAI.headers(root, self._key))
        self.provider = hosted_by(url)

    def complete(self, prompt: Prompt | Step, deadline: float) -> Reply:
        completion = self._endpoint.post(write_request(self._name, prompt), deadline)
        return read_completion(completion, self._key)


connect = Completions


def route(name: str, root: str | None) -> str:
    return route_to(OPENAI.url(_PATH, root))


def write_request(name: str, prompt: Prompt | Step) -> dict[str, Any]:
    if isinstance(prompt, Step):
        return {"model": name, **write_step(prompt)}
    messages = [
        {"role": "system", "content": prompt.instructions},
        {"role": "user", "content": prompt.content},
    ]
    return {"model": name, "messages": messages, **prompt.options}


def read_completion(completion: object, key: str | None) -> Reply:
    choice = next(iter(items(get(completion, "choices"))), None)
    message, ending = get(choice, "message"), get(choice, "finish_reason")
    if message is None or ending == "error":  # OpenRouter fails so, under status 200.
        raise HttpError("not_a_reply")
    usage = get(completion, "usage")
    return Reply(
        text=read_text(get(message, "content")),
        calls=tuple(map(read_call, items(get(message, "tool_calls")))),
        is_refusal=bool(get(message, "refusal")) or ending == "content_filter",
        is_cut_off=ending == "length",
        tokens=tuple(_tokens(get(get(choice, "logprobs"), "content"))),
        model_name=name_unless_secret(get(completion, "model"), key),
        input_tokens=get(usage, "prompt_tokens"),
        output_tokens=get(usage, "completion_tokens"),
    )


def _tokens(entries: object) -> Iterator[Token]:
    for entry in items(entries):
        probabilities: dict[str, float] = {}
        for other in items(get(entry, "top_logprobs")):
            # Two tokens may print alike.
            text = str(get(other, "token"))
            probabilities[text] = probabilities.get(text, 0.0) + _probability(other)
        if not probabilities:  # Without the alternatives, there is no runner-up to report.
            return
        text = str(get(entry, "token"))
        probabilities.setdefault(text, _probability(entry))
        yield Token(text, probabilities)


def _probability(entry: object) -> float:
    logprob = get(entry, "logprob")
    is_number = isinstance(logprob, int | float) and logprob > -700  # NaN is not.
    return math.exp(min(logprob, 0)) if is_number else 0.0
