"""A decision or review on its way, for which a thread, an asyncio task or a trio task can wait."""

from __future__ import annotations

import asyncio
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

from runnerup.selection import DecisionError

Question = TypeVar("Question")
Result = TypeVar("Result")


class Answer(NamedTuple, Generic[Result]):
    result: Result | DecisionError
    end_ns: int


class Pending(Generic[Question, Result]):
    """Settled once, by a pool thread or by whoever gives up on it."""

    __slots__ = (
        "_open",
        "_wake",
        "answer",
        "asked_at",
        "is_behind_loading",
        "met_loading",
        "question",
        "started_at",
        "timeout",
    )

    def __init__(self, question: Question, timeout: float, *, met_loading: bool) -> None:
        self.question: Question | None = question
        """`None` once it is settled, or if there was no room to keep the question."""
        self.answer: Answer[Result] | None = None
        self.timeout = timeout
        self.met_loading = self.is_behind_loading = met_loading
        self.asked_at = time.monotonic()
        self.started_at: float | None = None
        self._wake: Callable[[], object] | None = None
        self._open = threading.Lock()
        self._open.acquire()

    @property
    def loading_seconds(self) -> float | None:
        """How long it waited to start, if the model's loading held it up."""
        if self.is_behind_loading and self.started_at is not None:
            return self.started_at - self.asked_at
        return None

    def settle(self, answer: Answer[Result]) -> None:
        """Give the answer. Call it once."""
        self.answer = answer
        self.question = None
        self._open.release()
        if wake := self._wake:
            with suppress(RuntimeError):  # The waiter's event loop has closed.
                wake()

    def wait(self, seconds: float) -> None:
        if self.answer is None and self._open.acquire(timeout=max(seconds, 0.0)):
            self._open.release()

    async def wait_async(self, seconds: float) -> bool:
        """False under an event loop that we do not know, and so cannot wait in."""
        if loop := asyncio._get_running_loop():
            woken = asyncio.Event()
            timer = loop.call_later(seconds, woken.set)
            try:
                await self._until(woken, loop.call_soon_threadsafe)
            finally:
                timer.cancel()
            return True
        trio = sys.modules.get("trio")
        try:
            token = trio and trio.lowlevel.current_trio_token()
        except RuntimeError:
            return False
        if trio and token:
            with trio.move_on_after(max(seconds, 0.0)):
                await self._until(trio.Event(), token.run_sync_soon)
        return bool(token)

    async def _until(self, woken: Any, call_in_loop: Callable[[Any], object]) -> None:
        self._wake = lambda: call_in_loop(woken.set)
        if self.answer is None:  # Read after `_wake` is set, as `settle` does the reverse.
            await woken.wait()
