"""Stand-ins for stream objects, which pass for the originals: class, attributes and protocols."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from runnerup.runtime.streams import END, Reader, Watch

if TYPE_CHECKING:

    class ObjectProxy:  # wrapt's own types differ from version to version.
        __wrapped__: Any

        def __init__(self, wrapped: Any) -> None: ...
else:
    from wrapt import ObjectProxy

_CLOSERS = ("close", "aclose")


class _Closable(ObjectProxy):
    """Reports being closed. It has `close` and `aclose` only where the original does."""

    def __init__(self, wrapped: Any, watch: Watch) -> None:
        super().__init__(wrapped)
        self._self_watch = weakref.ref(watch)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        if name not in _CLOSERS:
            return found

        def close(*args: Any, **kwargs: Any) -> Any:
            self._report_closed()
            return found(*args, **kwargs)

        return close

    def _report_closed(self) -> None:
        if watch := self._self_watch():
            watch.closed()


class WatchedBody(_Closable):
    """An HTTP response's bytes, left unread. However the host closes a stream, it ends up here."""

    def __iter__(self) -> Any:
        return iter(self.__wrapped__)

    def __aiter__(self) -> Any:
        return aiter(self.__wrapped__)


class _Tap(_Closable):
    def __init__(self, reader: Reader) -> None:
        super().__init__(reader.stream, reader.watch)
        self._self_reader = reader

    def _follow_a_resend(self) -> None:
        if self.__wrapped__ is not self._self_reader.stream:
            self.__wrapped__ = self._self_reader.stream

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


class _SyncTap(_Tap):
    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        chunk = self._self_reader.pull()
        self._follow_a_resend()
        if chunk is END:
            raise StopIteration
        return chunk


class _AsyncTap(_Tap):
    def __aiter__(self) -> Any:
        return self

    async def __anext__(self) -> Any:
        chunk = await self._self_reader.pull_async()
        self._follow_a_resend()
        if chunk is END:
            raise StopAsyncIteration
        return chunk


class _TwoWayTap(_SyncTap, _AsyncTap):
    pass


def is_stream(result: object) -> bool:
    kind = result.__class__  # Not `type`, which would not see through another's proxy.
    return hasattr(kind, "__next__") or hasattr(kind, "__anext__")


def tap(reader: Reader) -> Any:
    """The reader's stream, with each chunk going through the reader."""
    kind = reader.stream.__class__
    if not hasattr(kind, "__anext__"):
        return _SyncTap(reader)
    return _TwoWayTap(reader) if hasattr(kind, "__next__") else _AsyncTap(reader)
