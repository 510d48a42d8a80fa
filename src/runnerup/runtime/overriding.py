"""`runnerup.override`, around a block or around every kind of function."""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from functools import wraps
from typing import Any, TypeVar, cast

from runnerup.runtime.scope import Override, overrides

F = TypeVar("F", bound=Callable[..., Any])
_Function = Callable[..., Any]


class Overriding:
    """A context manager and a decorator. Threads and tasks may share one."""

    def __init__(self, values: Override) -> None:
        self._values = values

    def __enter__(self) -> None:
        overrides.set((*overrides.get(), self._values))

    def __exit__(self, *_: object) -> None:
        # Not by token: a generator may be resumed or closed in another context.
        layers = overrides.get()
        if places := [place for place, layer in enumerate(layers) if layer is self._values]:
            overrides.set(layers[: places[-1]] + layers[places[-1] + 1 :])

    def __call__(self, function: F) -> F:
        if inspect.iscoroutinefunction(function):
            cover = self._cover_coroutine
        elif inspect.isgeneratorfunction(function):
            cover = self._cover_generator
        elif inspect.isasyncgenfunction(function):
            cover = self._cover_async_generator
        else:
            cover = self._cover_function
        return cast(F, wraps(function)(cover(function)))

    def _cover_function(self, function: _Function) -> _Function:
        def covered(*args: Any, **kwargs: Any) -> Any:
            with self:
                result = function(*args, **kwargs)
            # Another decorator may hide what kind of function is under it.
            if inspect.iscoroutine(result):
                return self._cover_coroutine(lambda: result)()
            if inspect.isgenerator(result):
                return self._cover_generator(lambda: result)()
            if inspect.isasyncgen(result):
                return self._cover_async_generator(lambda: result)()
            return result

        return covered

    def _cover_coroutine(self, function: _Function) -> _Function:
        async def covered(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        return covered

    def _cover_generator(self, function: _Function) -> _Function:
        def covered(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            generator, running = function(*args, **kwargs), _WhileRunning(self._values)
            resume, given = generator.send, None
            while True:
                try:
                    with running:
                        item = resume(given)
                except StopIteration as end:
                    return end.value
                try:
                    resume, given = generator.send, (yield item)
                except BaseException as error:  # Closing too, so that `finally` is covered.
                    resume, given = generator.throw, error

        return covered

    def _cover_async_generator(self, function: _Function) -> _Function:
        async def covered(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            generator, running = function(*args, **kwargs), _WhileRunning(self._values)
            resume, given = generator.asend, None
            while True:
                try:
                    with running:
                        item = await resume(given)
                except StopAsyncIteration:
                    return
                try:
                    resume, given = generator.asend, (yield item)
                except BaseException as error:
                    resume, given = generator.athrow, error

        return covered


class _WhileRunning:
    """Keeps a generator's overrides, those in its body too, from the code that consumes it."""

    def __init__(self, values: Override) -> None:
        self._own: tuple[Override, ...] = (values,)

    def __enter__(self) -> None:
        self._consumers = overrides.get()
        overrides.set(self._consumers + self._own)

    def __exit__(self, *_: object) -> None:
        self._own = overrides.get()[len(self._consumers) :]
        overrides.set(self._consumers)
