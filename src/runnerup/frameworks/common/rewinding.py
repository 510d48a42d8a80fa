"""Reading ahead in an httpx response without using it up."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from runnerup.runtime.delivery.proxies import ObjectProxy


def copy_of(response: Any) -> Any:
    """A second response on the same bytes. The first still gives all of them, or their error."""
    if response.is_closed:  # Its body is in memory.
        return response
    response.stream = _Replay(response.stream)
    return type(response)(
        response.status_code,
        headers=response.headers,
        stream=_Recording(response.stream),
        request=response.request,
    )


class _Replay(ObjectProxy):
    """A response's bytes: first those that were peeked at, and then the rest."""

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        self._self_kept: list[bytes | Exception] = []
        self._self_rest: Any = None

    def __iter__(self) -> Iterator[bytes]:
        yield from self._kept()
        yield from self._self_rest or self.__wrapped__

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self._kept():
            yield piece
        async for piece in self._self_rest or self.__wrapped__:
            yield piece

    def _kept(self) -> Iterator[bytes]:
        kept, self._self_kept = self._self_kept, []
        for piece in kept:
            if isinstance(piece, Exception):
                raise piece
            yield piece


class _Recording(ObjectProxy):
    """Reads the bytes for the copy, keeps them for the replay, and never closes the connection."""

    def __init__(self, replay: _Replay) -> None:
        super().__init__(replay.__wrapped__)
        self._self_replay = replay

    def __iter__(self) -> Iterator[bytes]:
        replay = self._self_replay
        replay._self_rest = rest = iter(self.__wrapped__)
        try:
            for piece in rest:
                replay._self_kept.append(piece)
                yield piece
        except Exception as error:
            replay._self_kept.append(error)
            raise

    async def __aiter__(self) -> AsyncIterator[bytes]:
        replay = self._self_replay
        replay._self_rest = rest = aiter(self.__wrapped__)
        try:
            async for piece in rest:
                replay._self_kept.append(piece)
                yield piece
        except Exception as error:
            replay._self_kept.append(error)
            raise

    def close(self) -> None: ...

    async def aclose(self) -> None: ...
