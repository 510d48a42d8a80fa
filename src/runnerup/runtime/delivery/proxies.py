"""Proxies for stream objects, which pass for the originals: class, attributes and protocols."""

from __future__ import annotations

import weakref
from collections.abc import AsyncIterator, Awaitable
from typing import TYPE_CHECKING, Any

from runnerup.runtime.delivery.results import END, Delivery, Observer
from runnerup.runtime.delivery.streams import Chunks
from runnerup.support.diagnostics import Guard

if TYPE_CHECKING:

    class ObjectProxy:  # wrapt 1 has no types, and wrapt 2's are generic.
        __wrapped__: Any

        def __init__(self, wrapped: Any) -> None: ...
else:
    from wrapt import ObjectProxy

_CLOSERS = ("close", "aclose")


class ClosingProxy(ObjectProxy):
    """Reports being closed. It has `close` and `aclose` only where the original does."""

    def __init__(self, wrapped: Any, observer: Observer) -> None:
        super().__init__(wrapped)
        self._self_observer = weakref.ref(observer)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        if name not in _CLOSERS:
            return found

        def close(*args: Any, **kwargs: Any) -> Any:
            self._report_closed()
            return found(*args, **kwargs)

        return close

    def _report_closed(self) -> None:
        if observer := self._self_observer():
            observer.closed()


class _StreamProxy(ClosingProxy):
    def __init__(self, chunks: Chunks) -> None:
        super().__init__(chunks.result, chunks.observer)
        self._self_chunks = chunks

    def _keep_in_place(self, entered: Any) -> Any:
        return self if entered is self.__wrapped__ else entered

    def __enter__(self) -> Any:
        return self._keep_in_place(self.__wrapped__.__enter__())

    def __exit__(self, *error: Any) -> Any:
        self._report_closed()
        return self.__wrapped__.__exit__(*error)

    async def __aenter__(self) -> Any:
        return self._keep_in_place(await self.__wrapped__.__aenter__())

    async def __aexit__(self, *error: Any) -> Any:
        self._report_closed()
        return await self.__wrapped__.__aexit__(*error)


class _SyncProxy(_StreamProxy):
    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        chunk = self._self_chunks.pull()
        if chunk is END:
            raise StopIteration
        return chunk


class _AsyncProxy(_StreamProxy):
    def __aiter__(self) -> Any:
        return self

    async def __anext__(self) -> Any:
        chunk = await self._self_chunks.pull_async()
        if chunk is END:
            raise StopAsyncIteration
        return chunk


class _TwoWayProxy(_SyncProxy, _AsyncProxy):
    pass


def is_stream(result: object) -> bool:
    kind = result.__class__  # Not `type`, which would not see through another's proxy.
    return hasattr(kind, "__next__") or hasattr(kind, "__anext__")


class StreamObject(Chunks):
    """An iterator whose class and attributes the application may rely on, so it gets a proxy."""

    def _wrapped(self) -> Any:
        kind = self.result.__class__
        with Guard("wrapping a stream"):
            if not hasattr(kind, "__anext__"):
                return _SyncProxy(self)
            return _TwoWayProxy(self) if hasattr(kind, "__next__") else _AsyncProxy(self)
        return self.result

    def _ask_first(self, stream: AsyncIterator[Any]) -> Awaitable[Any]:
        return anext(stream)  # A proxy is no generator, so the event loop must close the stream.


def whole_or_stream(result: Any) -> Delivery:
    return StreamObject(result) if is_stream(result) else Delivery(result)
