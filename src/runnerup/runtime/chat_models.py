"""What has been learned of each chat model: whether forcing it, or asking it again, works."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from runnerup.runtime.adapter import ChatRequest
from runnerup.support.diagnostics import warn

_PAUSE_SECONDS = 3600.0
_OUTAGE_SECONDS = 60.0
_FAILURES_BEFORE_PAUSE = 3
_USELESS_REPEATS_BEFORE_PAUSE = 10
_MAX_REMEMBERED = 1024


@dataclass(slots=True)
class _Streak:
    """Failures in a row, and the pause that they have earned."""

    failures: int = 0
    paused_until: float = -math.inf

    def fail(self, limit: int, now: float) -> None:
        self.failures += 1
        if self.failures >= limit:
            self.failures, self.paused_until = 0, now + _PAUSE_SECONDS


class ChatModel:
    """One model at one address. Calling threads share it; a race costs at most one count."""

    def __init__(self, name: str, clock: Callable[[], float]) -> None:
        self._down_until = -math.inf
        self._name = name
        self._clock = clock
        self._forcing = _Streak()
        self._repeating = _Streak()

    @property
    def may_be_forced(self) -> bool:
        return self._is_unpaused(self._forcing)

    @property
    def is_worth_asking_again(self) -> bool:
        return self._is_unpaused(self._repeating)

    def _is_unpaused(self, streak: _Streak) -> bool:
        now = self._clock()
        return now >= self._down_until and now >= streak.paused_until

    def may_be_down(self) -> None:
        """Until a call works, or for a minute, forcing would only double the traffic."""
        self._down_until = self._clock() + _OUTAGE_SECONDS

    def answered(self) -> None:
        self._down_until = -math.inf

    def was_rate_limited(self) -> None:
        """For a rate limit or the like, on a request that the application never asked for."""
        for streak in (self._forcing, self._repeating):
            streak.paused_until = max(streak.paused_until, self._clock() + _OUTAGE_SECONDS)

    def obeyed(self) -> None:
        self._forcing.failures = 0

    def refused(self) -> None:
        self._forcing.fail(1, self._clock())
        warn(
            f"refused {self._name}",
            f"{self._name} rejected a forced tool choice, so the reply to the original request "
            "was used. It is not forced for the next hour.",
        )

    def failed(self) -> None:
        self._count_failure(
            "failed or gave no whole reply on a forced tool choice, but not without it"
        )

    def broke_off(self) -> None:
        self._count_failure("began a forced reply that did not end normally")

    def ignored(self) -> None:
        self._count_failure("ignored a forced tool choice; its server may not support tool_choice")

    def _count_failure(self, what: str) -> None:
        self._forcing.fail(_FAILURES_BEFORE_PAUSE, self._clock())
        ending = f"After {_FAILURES_BEFORE_PAUSE} in a row it is not forced for an hour."
        warn(f"{self._name} {what}", f"{self._name} {what}. {ending}", once=True)

    def asked_again(self, *, helped: bool) -> None:
        if helped:
            self._repeating.failures = 0
        else:
            self._repeating.fail(_USELESS_REPEATS_BEFORE_PAUSE, self._clock())


class ChatModels:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._known: dict[tuple[str, str], ChatModel] = {}

    def of(self, request: ChatRequest) -> ChatModel:
        key = request.chat_model, request.endpoint
        if known := self._known.get(key):
            return known
        if len(self._known) >= _MAX_REMEMBERED:
            self._known.clear()
        return self._known.setdefault(key, ChatModel(request.chat_model, self._clock))
