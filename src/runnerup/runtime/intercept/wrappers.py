"""The wrapper for each shape of method: call, await, iterate or enter.

Each is a plain function of the original's kind, so that bound methods still pickle and copy, and
frameworks that inspect a method still see a coroutine or a generator.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from types import FunctionType
from typing import Any

from runnerup.runtime import engine
from runnerup.runtime.adapter import Call, Method, PatchPoint, ResultHook, Scope, Shape
from runnerup.runtime.delivery.streams import first_chunk_of
from runnerup.runtime.exchange import StreamCheck
from runnerup.runtime.intercept import calls
from runnerup.runtime.scope import call_owner, is_off, set_flag
from runnerup.support.diagnostics import Guard

_LOOKING = Guard("looking for tools in a call")

takes_every_call: Callable[[PatchPoint, Method, Call], calls.Sending | None] | None = None
"""In place of the engine, and whatever the settings. For the worker of `runnerup check`."""


def as_function(method: Any) -> Method:
    """Callable with `self` first. Another instrumentor's wrapper must be bound to see `self`."""
    if type(method) is FunctionType:
        return method

    def bind(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return method.__get__(self, type(self))(*args, **kwargs)

    return bind


class PatchedMethod:
    """One patched method or function, shared by every thread that calls it."""

    def __init__(self, original: Any, framework: str, point: PatchPoint) -> None:
        self._point = point
        self._framework = framework
        self._is_method = "." in point.target
        self.original = as_function(original) if self._is_method else original

    def take(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> calls.Sending | None:
        """Own the call, or return `None` to let it run untouched."""
        if takes_every_call:
            return takes_every_call(self._point, self.original, self._call_of(args, kwargs))
        active, owner, point = engine.active, call_owner.get(), self._point
        if active and (prepare := active.before_first_call):
            prepare()
        is_delegated = owner and owner is not True and point.sends_request
        if active is None or (not is_delegated and (owner or is_off(active.settings))):
            return None
        try:  # Not the guard itself, whose `with` would slow every call that has no tools.
            call = self._call_of(args, kwargs)
            if not point.offers_tools(call):
                return None
            if isinstance(owner, StreamCheck):
                return calls.send_from_sdk_checking_stream(owner, point, self.original, call)
            if is_delegated:
                return calls.send_from_sdk_for_framework(owner, point, self.original, call)
            return calls.send_from_outermost_layer(
                active, self._framework, point, self.original, call
            )
        except Exception:
            with _LOOKING:
                raise
        return None

    def _call_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        return Call(args[0], args[1:], kwargs) if self._is_method else Call(None, args, kwargs)


def _result_of(sending: calls.Sending) -> Any:
    """For a sync call, whose awaits all block, so that the coroutine ends in its first step."""
    try:
        sending.send(None)
    except StopIteration as stop:
        attempt, sink = stop.value
    return attempt.hand_over(sink)


async def _awaited_result_of(sending: calls.Sending) -> Any:
    attempt, sink = await sending
    return attempt.hand_over(sink)


class _Context:
    """Owns the call only while entering, which sends it: the block is the application's code."""

    def __init__(
        self, method: PatchedMethod, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._method = method
        self._args = args
        self._kwargs = kwargs

    async def __aenter__(self) -> Any:
        if sending := self._method.take(self._args, self._kwargs):
            self._manager = await _awaited_result_of(sending)
        else:
            self._manager = self._method.original(*self._args, **self._kwargs)
        return await self._manager.__aenter__()

    async def __aexit__(self, *error: Any) -> Any:
        return await self._manager.__aexit__(*error)


def _function(method: PatchedMethod) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        sending = method.take(args, kwargs)
        return _result_of(sending) if sending else method.original(*args, **kwargs)

    return wrapper


def _coroutine(method: PatchedMethod) -> Method:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        sending = method.take(args, kwargs)
        return await (_awaited_result_of(sending) if sending else method.original(*args, **kwargs))

    return wrapper


def _generator(method: PatchedMethod) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> Iterator[Any]:
        sending = method.take(args, kwargs)
        yield from _result_of(sending) if sending else method.original(*args, **kwargs)

    return wrapper


def _async_generator(method: PatchedMethod) -> Method:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        sending = method.take(args, kwargs)
        stream = await _awaited_result_of(sending) if sending else method.original(*args, **kwargs)
        try:
            upcoming = first_chunk_of(stream)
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


def _context(method: PatchedMethod) -> Method:
    return lambda *args, **kwargs: _Context(method, args, kwargs)


_WRAPPERS: dict[Shape, Callable[[PatchedMethod], Method]] = {
    Shape.FUNCTION: _function,
    Shape.COROUTINE: _coroutine,
    Shape.GENERATOR: _generator,
    Shape.ASYNC_GENERATOR: _async_generator,
    Shape.ASYNC_CONTEXT: _context,
}


def wrap(original: Any, framework: str, point: PatchPoint) -> Method:
    return _WRAPPERS[point.shape](PatchedMethod(original, framework, point))


def wrap_in_scope(original: Any, scope: Scope) -> Method:
    is_method = "." in scope.target
    function = as_function(original) if is_method else original
    reading = Guard(f"reading a call to {scope.target}")

    def flag_set_for(args: tuple[Any, ...], kwargs: dict[str, Any]) -> set_flag:
        value = scope.flag.get()
        with reading:
            made = Call(args[0], args[1:], kwargs) if is_method else Call(None, args, kwargs)
            value = scope.value(made)
        return set_flag(scope.flag, value)

    def call(*args: Any, **kwargs: Any) -> Any:
        with flag_set_for(args, kwargs):
            return function(*args, **kwargs)

    async def async_call(*args: Any, **kwargs: Any) -> Any:
        with flag_set_for(args, kwargs):
            return await function(*args, **kwargs)

    return async_call if inspect.iscoroutinefunction(original) else call


def wrap_with_hook(original: Any, hook: ResultHook) -> Method:
    function = as_function(original)

    def call(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = function(instance, *args, **kwargs)
        with Guard(f"reading a call to {hook.target}"):
            hook.see(Call(instance, args, kwargs), result)
        return result

    return call
