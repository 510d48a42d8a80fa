"""The wrapper for each shape of method: call, await or iterate, and resend after a refusal.

Each is a plain function of the original's kind, so that bound methods still pickle and copy, and
frameworks that inspect a method still see a coroutine or a generator.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

from runnerup.diagnostics import Guard
from runnerup.runtime import engine, results, streams
from runnerup.runtime.adapter import Call, PatchPoint, Shape
from runnerup.runtime.chat_call import ChatCall, begin
from runnerup.runtime.scope import Raised, expects_a_call, is_off, owned

Method = Callable[..., Any]

_LOOKING = Guard("looking for tools in a call")


def _engine_to_ask() -> engine.Engine | None:
    active = engine.active
    return None if active is None or owned.get() or is_off(active.settings) else active


def as_function(method: Any) -> Method:
    """Callable with `self` first. Another instrumentor's wrapper must be bound to see `self`."""
    if type(method) is FunctionType:
        return method

    def bind(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return method.__get__(self, type(self))(*args, **kwargs)

    return bind


class _Site:
    """One patched method or function."""

    def __init__(
        self, original: Any, framework: str, point: PatchPoint, hand_over: results.HandOver
    ) -> None:
        self.point = point
        self._framework = framework
        self._hand_over = hand_over
        self._is_method = "." in point.target
        self.original = as_function(original) if self._is_method else original

    def call_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        return Call(args[0], args[1:], kwargs) if self._is_method else Call(None, args, kwargs)

    def take(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], prepared: Any = None
    ) -> ChatCall | None:
        """Own the call, or return `None` to let it run untouched."""
        if active := _engine_to_ask():
            try:  # Not the guard itself, whose `with` would slow every call that has no tools.
                call = self.call_of(args, kwargs)
                if self.point.offers_tools(call):
                    call.prepared = prepared
                    return begin(active, self._framework, self.point, call)
            except Exception:
                with _LOOKING:
                    raise
        return None

    async def take_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ChatCall | None:
        prepared = None
        if self.point.prepare and _engine_to_ask():
            with _LOOKING:
                prepared = await self.point.prepare(self.call_of(args, kwargs))
        return self.take(args, kwargs, prepared)

    def invoke(self, call: Call) -> Any:
        args = (call.instance, *call.args) if self._is_method else call.args
        return self.original(*args, **call.kwargs)

    def run(self, chat: ChatCall) -> Any:
        result = self.send(chat)
        return self._hand_over(streams.Watch(chat, self.point), result, partial(self.attempt, chat))

    async def run_async(self, chat: ChatCall) -> Any:
        result = await self.send_async(chat)
        reopen = partial(self.attempt_async, chat)
        return self._hand_over(streams.Watch(chat, self.point), result, reopen)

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
            if self.point.shape is Shape.ASYNC_CONTEXT:
                return result, await result.__aenter__()
            return result if self.point.shape is Shape.ASYNC_GENERATOR else await result


class _Context:
    """Owns the call only while entering, which sends it: the block is the host's own code."""

    def __init__(self, site: _Site, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._site = site
        self._args = args
        self._kwargs = kwargs

    async def __aenter__(self) -> Any:
        self._chat = await self._site.take_async(self._args, self._kwargs)
        if self._chat is None:
            self._manager = self._site.original(*self._args, **self._kwargs)
            return await self._manager.__aenter__()
        self._manager, self._entered = await self._site.send_async(self._chat)
        return self._entered

    async def __aexit__(self, *error: Any) -> Any:
        if self._chat:
            streams.Watch(self._chat, self._site.point).see_whole(self._entered)
        return await self._manager.__aexit__(*error)


def _function(site: _Site) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        chat = site.take(args, kwargs)
        return site.run(chat) if chat else site.original(*args, **kwargs)

    return wrapper


def _coroutine(site: _Site) -> Method:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        chat = await site.take_async(args, kwargs)
        return await (site.run_async(chat) if chat else site.original(*args, **kwargs))

    return wrapper


def _generator(site: _Site) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> Iterator[Any]:
        chat = site.take(args, kwargs)
        yield from site.run(chat) if chat else site.original(*args, **kwargs)

    return wrapper


def _async_generator(site: _Site) -> Method:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        chat = await site.take_async(args, kwargs)
        stream: Any = await site.run_async(chat) if chat else site.original(*args, **kwargs)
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

    return wrapper


def _context(site: _Site) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> _Context:
        return _Context(site, args, kwargs)

    return wrapper


_SHAPES: dict[Shape, tuple[Callable[[_Site], Method], results.HandOver]] = {
    Shape.CALL: (_function, results.whole),
    Shape.ASYNC_CALL: (_coroutine, results.whole),
    Shape.GENERATOR: (_generator, results.generator),
    Shape.ASYNC_GENERATOR: (_async_generator, results.async_generator),
    Shape.OPENS_STREAM: (_function, results.generator),
    Shape.ASYNC_OPENS_STREAM: (_coroutine, results.async_generator),
    Shape.CALL_OR_STREAM: (_function, results.whole_or_stream),
    Shape.ASYNC_CALL_OR_STREAM: (_coroutine, results.whole_or_stream),
    Shape.SDK_REQUEST: (_function, results.from_an_sdk),
    Shape.ASYNC_SDK_REQUEST: (_coroutine, results.from_an_sdk),
    Shape.ASYNC_CONTEXT: (_context, results.whole),
}


def wrap(original: Any, framework: str, point: PatchPoint) -> Method:
    make, hand_over = _SHAPES[point.shape]
    return make(_Site(original, framework, point, hand_over))


def wrap_expecting_a_call(original: Any) -> Method:
    function = as_function(original)

    def call(*args: Any, **kwargs: Any) -> Any:
        with Raised(expects_a_call):
            return function(*args, **kwargs)

    async def async_call(*args: Any, **kwargs: Any) -> Any:
        with Raised(expects_a_call):
            return await function(*args, **kwargs)

    return async_call if inspect.iscoroutinefunction(original) else call
