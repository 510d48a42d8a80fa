"""Replies that come as chunks."""

from __future__ import annotations

import inspect
import sys
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Generator
from typing import Any

from runnerup.formats.fields import get
from runnerup.runtime.delivery.results import END, Delivery, Observer
from runnerup.runtime.scope import call_owner, set_flag


class Chunks(Delivery):
    """A generator, sync or async. The application gets another, which relays its chunks."""

    is_stream = True
    observer: Observer

    def __init__(self, result: Any) -> None:
        super().__init__(result)
        self._peeked: deque[Any] = deque()
        self._failure: Exception | None = None
        self._is_started = False

    def peek(self) -> Any:
        try:
            self._peeked.append(self._next())
        except Exception as error:
            self._failure = error
            raise
        return self._peeked[-1]

    async def peek_async(self) -> Any:
        try:
            self._peeked.append(await self._next_async())
        except Exception as error:
            self._failure = error
            raise
        return self._peeked[-1]

    def discard(self) -> None:
        if close := getattr(self.result, "close", None):
            close()

    async def discard_async(self) -> None:
        closing = close() if (close := get(self.result, "aclose", "close")) else None
        if inspect.isawaitable(closing):
            await closing

    def hand_over(self, observer: Observer) -> Any:
        self.observer = observer
        observer.abandon_when_dropped()
        return self._wrapped()

    def _wrapped(self) -> Any:
        return self._relay_async() if hasattr(self.result, "__anext__") else self._relay()

    def pull(self) -> Any:
        """The application's next chunk, or `END`."""
        self.observer.is_pulling = True
        try:
            chunk = self._held_back() if self._peeked or self._failure else self._next()
        except BaseException as error:
            self.observer.raised(error)
            self.observer.abandon()
            raise
        finally:
            self.observer.is_pulling = False
        return self._observed(chunk)

    async def pull_async(self) -> Any:
        self.observer.is_pulling = True
        try:
            chunk = self._held_back() if self._peeked or self._failure else await self._next_async()
        except BaseException as error:
            self.observer.raised(error)
            self.observer.abandon()
            raise
        finally:
            self.observer.is_pulling = False
        return self._observed(chunk)

    def _next(self) -> Any:
        with set_flag(call_owner, self.owner):
            return next(self.result, END)

    async def _next_async(self) -> Any:
        ask: Any = anext if self._is_started else self._ask_first
        self._is_started = True
        try:
            with set_flag(call_owner, self.owner):
                return await ask(self.result)
        except StopAsyncIteration:
            return END

    def _ask_first(self, stream: AsyncIterator[Any]) -> Awaitable[Any]:
        return first_chunk_of(stream)

    def _held_back(self) -> Any:
        if self._peeked:
            return self._peeked.popleft()
        failure, self._failure = self._failure, None
        raise failure or AssertionError

    def _observed(self, chunk: Any) -> Any:
        if chunk is END:
            self.observer.finish()
        else:
            self.observer.see(chunk)
        return chunk

    def _relay(self) -> Generator[Any, None, None]:
        try:
            while (chunk := self.pull()) is not END:
                yield chunk
        finally:
            self.observer.abandon()
            self.discard()

    async def _relay_async(self) -> AsyncGenerator[Any, None]:
        try:
            while (chunk := await self.pull_async()) is not END:
                yield chunk
        finally:
            self.observer.abandon()
            await self.discard_async()


def first_chunk_of(stream: AsyncIterator[Any]) -> Awaitable[Any]:
    """Ask for the first chunk, and take the closing of the stream over from the event loop.

    At shutdown a loop closes all open generators at once. If it knew of this one, it would race
    with our wrapper to close it, and log an error in the application.
    """
    if not inspect.isasyncgen(stream):
        return stream.__anext__()
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return stream.__anext__()
    finally:
        sys.set_asyncgen_hooks(*hooks)
