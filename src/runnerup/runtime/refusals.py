"""Recognises a provider's refusal of a forced request, and remembers who refuses or ignores."""

from __future__ import annotations

from collections.abc import Callable

from runnerup.diagnostics import warn
from runnerup.formats.fields import get, is_a
from runnerup.runtime.adapter import ChatRequest

_PAUSE_SECONDS = 3600.0
_IGNORED_BEFORE_PAUSE = 3
_MAX_REMEMBERED = 1024
_CAUSES_SEARCHED = 5


def is_refusal(error: BaseException) -> bool:
    """Whether our change to the request could be the cause: a 400, a 422, or a local check."""
    cause: BaseException | None = error
    for _ in range(_CAUSES_SEARCHED):
        if cause is None:
            break
        if status := _status(cause):
            # OpenRouter answers 404 when none of a model's hosts takes the choice.
            return status in (400, 422) or (status == 404 and "tool_choice" in str(cause))
        cause = cause.__cause__
    # Pydantic AI and the Agents SDK each have a `UserError` for their checks.
    return is_a(error, "UserError") or isinstance(
        error, ValueError | TypeError | NotImplementedError
    )


def _status(error: BaseException) -> int | None:
    response = get(error, "response")
    candidates = (
        get(error, "status_code"),
        get(error, "code"),
        get(response, "status_code"),
        get(get(response, "ResponseMetadata"), "HTTPStatusCode"),
        get(get(error, "payload"), "status"),  # The Agents SDK's WebSocket transport.
    )
    return next((code for code in candidates if isinstance(code, int) and code >= 400), None)


class Refusals:
    """The chat models that are not to be forced for a while. Shared by every calling thread."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._paused_until: dict[tuple[str, str], float] = {}
        self._ignored: dict[tuple[str, str], int] = {}

    def allows(self, request: ChatRequest) -> bool:
        until = self._paused_until.get(_key(request))
        return until is None or self._clock() >= until

    def refused(self, request: ChatRequest) -> None:
        self._pause(request)
        warn(
            f"refused {request.chat_model}",
            f"{request.chat_model} refused a forced tool choice, so the original request was sent. "
            "It is only observed for the next hour.",
        )

    def obeyed(self, request: ChatRequest) -> None:
        self._ignored.pop(_key(request), None)

    def ignored(self, request: ChatRequest) -> None:
        warn(
            f"ignored {request.chat_model}",
            f"{request.chat_model} ignored a forced tool choice; its server may not support "
            f"tool_choice. After {_IGNORED_BEFORE_PAUSE} in a row it is only observed for an hour.",
            once=True,
        )
        count = self._ignored.pop(_key(request), 0) + 1
        if count >= _IGNORED_BEFORE_PAUSE:
            self._pause(request)
        elif len(self._ignored) < _MAX_REMEMBERED:
            self._ignored[_key(request)] = count

    def _pause(self, request: ChatRequest) -> None:
        if len(self._paused_until) >= _MAX_REMEMBERED:
            self._paused_until.clear()
        self._paused_until[_key(request)] = self._clock() + _PAUSE_SECONDS


def _key(request: ChatRequest) -> tuple[str, str]:
    return request.chat_model, request.endpoint
