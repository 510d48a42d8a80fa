"""Passing a stream's chunks on unchanged, while reading them and guarding the first."""

from __future__ import annotations

import inspect
import sys
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from typing import Any, TypeVar

from runnerup.runtime.chat_call import ChatCall
from runnerup.runtime.scope import Raised, owned

_END: Any = object()
_Stream = TypeVar("_Stream")


def relay(
    chat: ChatCall, stream: Iterator[Any], reopen: Callable[[], Iterator[Any]]
) -> Generator[Any, None, None]:
    try:
        try:
            chunk = _next(stream)
        except Exception as error:
            if not chat.should_resend(error):
                raise
            resend = True
        else:
            resend = False
        if resend:  # Outside the handler, so that a second error is not chained to the refusal.
            stream = reopen()
            chunk = _next(stream)
        while chunk is not _END:
            chat.read(chunk)
            yield chunk
            chunk = _next(stream)
        chat.finish()
    finally:
        chat.abandon()
        if close := getattr(stream, "close", None):
            close()


async def relay_async(
    chat: ChatCall, stream: AsyncIterator[Any], reopen: Callable[[], Awaitable[AsyncIterator[Any]]]
) -> AsyncGenerator[Any, None]:
    try:
        try:
            chunk = await _await_owned(adopt(stream))
        except Exception as error:
            if not chat.should_resend(error):
                raise
            resend = True
        else:
            resend = False
        if resend:
            stream = await reopen()
            chunk = await _await_owned(adopt(stream))
        while chunk is not _END:
            chat.read(chunk)
            yield chunk
            chunk = await _await_owned(stream.__anext__())
        chat.finish()
    finally:
        chat.abandon()
        if close := getattr(stream, "aclose", None):
            await close()


def abandon_when_dropped(stream: _Stream, chat: ChatCall) -> _Stream:
    """A generator that is never started never runs its `finally`."""
    weakref.finalize(stream, chat.abandon).atexit = False
    return stream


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


def _next(stream: Iterator[Any]) -> Any:
    with Raised(owned):
        return next(stream, _END)


async def _await_owned(chunk: Awaitable[Any]) -> Any:
    with Raised(owned):
        try:
            return await chunk
        except StopAsyncIteration:
            return _END
