"""Trying a request again. For commands only: a live call never waits for a retry."""

import random
from collections.abc import Callable
from threading import Event
from typing import Any, TypeVar

Result = TypeVar("Result")

LONGEST_PAUSE = 60.0
_PAUSES = (1.0, 4.0, 15.0)
_RETRIES_ON_REQUEST = 8
"""A rate limit that says how long to wait may turn one request away several times."""


def with_retries(
    attempt: Callable[[], Result],
    is_temporary: Callable[[BaseException], bool],
    stopping: Event | None = None,
) -> Result:
    """Raises the last error. An error's `retry_after` sets the pause, unless it is too long."""
    from tenacity import Retrying, retry_if_exception

    def asked_for(state: Any) -> float:
        return getattr(state.outcome.exception(), "retry_after", None) or 0.0

    def is_over(state: Any) -> bool:
        retries = _RETRIES_ON_REQUEST if asked_for(state) else len(_PAUSES)
        return state.attempt_number > retries or asked_for(state) > LONGEST_PAUSE

    def pause(state: Any) -> None:
        seconds = asked_for(state) or _PAUSES[state.attempt_number - 1]
        # At random, or all threads would come back together.
        if (stopping or Event()).wait(seconds * random.uniform(1, 1.25)):
            raise state.outcome.exception()

    retry = retry_if_exception(is_temporary)
    return Retrying(retry=retry, stop=is_over, before_sleep=pause, reraise=True)(attempt)
