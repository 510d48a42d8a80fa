"""`anthropic:NAME`: Claude, through the Messages API."""

from __future__ import annotations

from runnerup.formats.fields import get
from runnerup.formats.messages import read_call, read_text
from runnerup.formats.providers.anthropic import write_step
from runnerup.http.addresses import Provider, hosted_by
from runnerup.http.client import Endpoint
from runnerup.http.connections import HttpError
from runnerup.models.chat.clients.common import Options, Prompt, Reply, name_unless_secret
from runnerup.models.hosted.api import route_to
from runnerup.selection import Step

ANTHROPIC = Provider(
    public_root="https://api.anthropic.com/v1",
    url_variable="ANTHROPIC_BASE_URL",
    version="/v1",
    key_variables=("ANTHROPIC_API_KEY",),
    key_header=lambda key: {"x-api-key": key},
)
_PATH = "/messages"
_VERSION = {"anthropic-version": "2023-06-01"}
_MAX_TOKENS = 8192  # The API needs a limit, and thinking counts against it.
_CUT_OFF = ("max_tokens", "model_context_window_exceeded")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Messages:
    logprob_options: tuple[Options, ...] = ()

    def __init__(self, name: str, root: str | None, key: str | None, key_setting: str) -> None:
        url = ANTHROPIC.url(_PATH, root)
        self._name = name
        self._key = ANTHROPIC.key(root, key, key_setting)
        self._endpoint = Endpoint(url, {**_VERSION, **ANTHROPIC.headers(root, self._key)})
        self.provider = hosted_by(url)

    def complete(self, prompt: Prompt | Step, deadline: float) -> Reply:
        asked = write_step(prompt) if isinstance(prompt, Step) else _write_prompt(prompt)
        request = {"model": self._name, "max_tokens": _MAX_TOKENS, **asked}
        message = self._endpoint.post(request, deadline)
        if not isinstance(get(message, "content"), list):
            raise HttpError("not_a_reply")
        usage = get(message, "usage")
        counts = [count for name in _INPUT_COUNTS if isinstance(count := get(usage, name), int)]
        return Reply(
            text=read_text(message["content"]),
            calls=tuple(read_call(b) for b in message["content"] if get(b, "type") == "tool_use"),
            is_refusal=get(message, "stop_reason") == "refusal",
            is_cut_off=get(message, "stop_reason") in _CUT_OFF,
            model_name=name_unless_secret(get(message, "model"), self._key),
            input_tokens=sum(counts) if counts else None,
            output_tokens=get(usage, "output_tokens"),
        )


connect = Messages


def _write_prompt(prompt: Prompt) -> dict[str, object]:
    cached = {"type": "text", "text": prompt.instructions, "cache_control": {"type": "ephemeral"}}
    return {"system": [cached], "messages": [{"role": "user", "content": prompt.content}]}


def route(name: str, root: str | None) -> str:
    return route_to(ANTHROPIC.url(_PATH, root))
