"""Passing a reply or a stream's chunks on, while reading them and guarding the first."""

from __future__ import annotations

import inspect
import sys
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator
from typing import Any

from runnerup.diagnostics import Guard
from runnerup.runtime.adapter import PatchPoint
from runnerup.runtime.chat_call import ChatCall
from runnerup.runtime.scope import Raised, owned

END: Any = object()

_MENDING = Guard("mending a forced reply")


class Watch:
    """Sees what one call gives the host.

    It holds no stream, so that hooks on a stream can hold it without making a cycle, which would
    keep a dropped stream's connection open until the next garbage collection.
    """

    def __init__(self, chat: ChatCall, point: PatchPoint) -> None:
        self.chat = chat
        self.is_pulling = False
        self._mend = point.mender() if point.mender and chat.is_forced else None

    def see(self, item: Any) -> None:
        self.chat.read(item)
        self.mend(item)

    def see_whole(self, reply: Any) -> None:
        self.see(reply)
        self.chat.finish()

    def mend(self, item: Any) -> None:
        if self._mend and self.chat.is_forced:  # A resend may have undone the force since.
            with _MENDING:
                self._mend(item)

    def outlive_the_call(self) -> None:
        """The host may drop what it was given without ever starting to read it."""
        weakref.finalize(self, self.chat.abandon).atexit = False

    def closed(self) -> None:
        if not self.is_pulling:  # A stream also closes itself, just before its last chunks.
            self.chat.abandon()


class Reader:
    """Pulls a stream's chunks, and opens it again if asking for the first brings a refusal."""

    def __init__(self, watch: Watch, stream: Any, reopen: Callable[[], Any] | None = None) -> None:
        self.watch = watch
        self.stream = stream
        self._reopen = reopen

    def pull(self) -> Any:
        """The next chunk, or `END`."""
        try:
            self.watch.is_pulling = True
            with Raised(owned):
                chunk = next(self.stream, END)
        except BaseException as error:
            if not (reopen := self._remedy(error)):
                raise
        else:
            return self._pass_on(chunk)
        finally:
            self.watch.is_pulling = False
        self.stream = reopen()  # Outside the handler: a second error is not chained to the first.
        return self.pull()

    async def pull_async(self, ask: Callable[[Any], Awaitable[Any]] = anext) -> Any:
        try:
            self.watch.is_pulling = True
            with Raised(owned):
                chunk = await ask(self.stream)
        except StopAsyncIteration:
            return self._pass_on(END)
        except BaseException as error:
            if not (reopen := self._remedy(error)):
                raise
        else:
            return self._pass_on(chunk)
        finally:
            self.watch.is_pulling = False
        self.stream = reopen()
        if inspect.iscoroutine(self.stream):
            self.stream = await self.stream
        return await self.pull_async(ask)

    def _pass_on(self, chunk: Any) -> Any:
        self._reopen = None
        if chunk is END:
            self.watch.chat.finish()
        else:
            self.watch.see(chunk)
        return chunk

    def _remedy(self, error: BaseException) -> Callable[[], Any] | None:
        reopen, self._reopen = self._reopen, None
        if reopen and isinstance(error, Exception) and self.watch.chat.should_resend(error):
            return reopen
        self.watch.chat.abandon()
        return None


def relay(reader: Reader) -> Generator[Any, None, None]:
    try:
        while (chunk := reader.pull()) is not END:
            yield chunk
    finally:
        reader.watch.chat.abandon()
        if close := getattr(reader.stream, "close", None):
            close()


async def relay_async(reader: Reader) -> AsyncGenerator[Any, None]:
    try:
        chunk = await reader.pull_async(adopt)
        while chunk is not END:
            yield chunk
            chunk = await reader.pull_async()
    finally:
        reader.watch.chat.abandon()
        if close := getattr(reader.stream, "aclose", None):
            await close()


def adopt(stream: AsyncIterator[Any]) -> Awaitable[Any]:
    """Ask for the first chunk, and take the closing of the stream over from the event loop.

    At shutdown a loop closes all open generators at once. If it knew of this one, it would race
    with our wrapper to close it, and log an error in the host.
    """
    if not inspect.isasyncgen(stream):
        return stream.__anext__()
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return stream.__anext__()
    finally:
        sys.set_asyncgen_hooks(*hooks)
