"""The wrapper for each shape of method: call, await or iterate, and resend after a refusal.

Each is a plain function of the original's kind, so that bound methods still pickle and copy, and
frameworks that inspect a method still see a coroutine or a generator.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any

from runnerup.diagnostics import Guard
from runnerup.runtime import engine, streams
from runnerup.runtime.adapter import Call, PatchPoint, Shape
from runnerup.runtime.chat_call import ChatCall, begin
from runnerup.runtime.scope import Raised, expects_a_call, is_off, owned

Method = Callable[..., Any]

_LOOKING = Guard("looking for tools in a call")


def _engine_to_ask() -> engine.Engine | None:
    active = engine.active
    return None if active is None or owned.get() or is_off(active.settings) else active


class _Site:
    """One patched method."""

    def __init__(self, original: Any, framework: str, point: PatchPoint) -> None:
        self._original = original
        self._framework = framework
        self._point = point

    def take(self, call: Call) -> ChatCall | None:
        """Own the call, or return `None` to let it run untouched."""
        if active := _engine_to_ask():
            with _LOOKING:
                if self._point.offers_tools(call):
                    return begin(active, self._framework, self._point, call)
        return None

    async def take_async(self, call: Call) -> ChatCall | None:
        if self._point.prepare and _engine_to_ask():
            with _LOOKING:
                call.prepared = await self._point.prepare(call)
        return self.take(call)

    def invoke(self, call: Call) -> Any:
        # Bound first, because another instrumentor's wrapper may need to know its instance.
        return self._original.__get__(call.instance, type(call.instance))(*call.args, **call.kwargs)

    def send(self, chat: ChatCall) -> Any:
        try:
            if chat.gate_waits:
                chat.wait()
            try:
                return self.attempt(chat)
            except Exception as error:
                if not chat.should_resend(error):
                    raise
            return self.attempt(chat)
        except BaseException:
            chat.abandon()
            raise

    async def send_async(self, chat: ChatCall) -> Any:
        try:
            if chat.gate_waits:
                await chat.wait_async()
            try:
                return await self.attempt_async(chat)
            except Exception as error:
                if not chat.should_resend(error):
                    raise
            return await self.attempt_async(chat)
        except BaseException:
            chat.abandon()
            raise

    def attempt(self, chat: ChatCall) -> Any:
        with Raised(owned):
            return self.invoke(chat.call)

    async def attempt_async(self, chat: ChatCall) -> Any:
        with Raised(owned):
            result = self.invoke(chat.call)
            return result if self._point.shape is Shape.ASYNC_GENERATOR else await result

    def stream(self, call: Call) -> Any:
        if (chat := self.take(call)) is None:
            return self.invoke(call)
        relayed = streams.relay(chat, self.send(chat), partial(self.attempt, chat))
        return streams.abandon_when_dropped(relayed, chat)

    async def stream_async(self, chat: ChatCall) -> AsyncIterator[Any]:
        opened = await self.send_async(chat)
        relayed = streams.relay_async(chat, opened, partial(self.attempt_async, chat))
        return streams.abandon_when_dropped(relayed, chat)


def _finished(chat: ChatCall, result: Any) -> Any:
    chat.read(result)
    chat.finish()
    return result


def wrap(original: Any, framework: str, point: PatchPoint) -> Method:
    site = _Site(original, framework, point)

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = Call(self, args, kwargs)
        chat = site.take(made)
        return _finished(chat, site.send(chat)) if chat else site.invoke(made)

    async def async_call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = Call(self, args, kwargs)
        chat = await site.take_async(made)
        return _finished(chat, await site.send_async(chat)) if chat else await site.invoke(made)

    def generator(self: Any, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        yield from site.stream(Call(self, args, kwargs))

    async def async_generator(self: Any, /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        made = Call(self, args, kwargs)
        chat = await site.take_async(made)
        stream: Any = await site.stream_async(chat) if chat else site.invoke(made)
        try:
            upcoming = streams.adopt(stream)
            while True:
                try:
                    chunk = await upcoming
                except StopAsyncIteration:
                    return
                yield chunk
                upcoming = stream.__anext__()
        finally:
            if close := getattr(stream, "aclose", None):
                await close()

    def opens_stream(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return site.stream(Call(self, args, kwargs))

    async def async_opens_stream(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = Call(self, args, kwargs)
        chat = await site.take_async(made)
        return await (site.stream_async(chat) if chat else site.invoke(made))

    wrappers: dict[Shape, Method] = {
        Shape.CALL: call,
        Shape.ASYNC_CALL: async_call,
        Shape.GENERATOR: generator,
        Shape.ASYNC_GENERATOR: async_generator,
        Shape.OPENS_STREAM: opens_stream,
        Shape.ASYNC_OPENS_STREAM: async_opens_stream,
    }
    return wrappers[point.shape]


def wrap_expecting_a_call(original: Any) -> Method:
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with Raised(expects_a_call):
            return original.__get__(self, type(self))(*args, **kwargs)

    async def async_call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with Raised(expects_a_call):
            return await original.__get__(self, type(self))(*args, **kwargs)

    return async_call if inspect.iscoroutinefunction(original) else call
