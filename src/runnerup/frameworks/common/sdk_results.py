"""What the `openai` and `anthropic` clients return: a reply, a stream, or either one raw."""

from __future__ import annotations

import copy
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

from runnerup.formats.fields import get
from runnerup.frameworks.common.rewinding import copy_of
from runnerup.runtime.delivery.proxies import ClosingProxy, StreamObject, is_stream
from runnerup.runtime.delivery.results import END, Delivery, Observer
from runnerup.runtime.errors import BrokenReply
from runnerup.support.diagnostics import Guard

_OBSERVING = Guard("observing an SDK's result")


def delivery_of(result: Any) -> Delivery:
    return _Unread(result) if _is_raw(result) or is_stream(result) else Delivery(result)


def _is_raw(result: Any) -> bool:
    return hasattr(result.__class__, "http_request")


class _Unread(Delivery):
    """A stream or a raw response. The application gets the very object that the SDK made."""

    def __init__(self, result: Any) -> None:
        super().__init__(result)
        self.is_stream = not _is_raw(result) or bool(get(result, "_is_sse_stream", "_stream"))
        self._items: Any = None

    @property
    def _http(self) -> Any:
        return self.result.http_response if _is_raw(self.result) else self.result.response

    def peek(self) -> Any:
        self._items = self._items or self._read_copy()
        return next(self._items, END)

    async def peek_async(self) -> Any:
        self._items = self._items or self._read_copy_async()
        return await anext(self._items, END)

    def _read_copy(self) -> Iterator[Any]:
        if not self.is_stream:
            yield _parsed(copy_of(self._http).read())
            return
        for event in self.result._client._make_sse_decoder().iter_bytes(
            copy_of(self._http).iter_bytes()
        ):
            yield from _items_in(event)

    async def _read_copy_async(self) -> AsyncIterator[Any]:
        if not self.is_stream:
            yield _parsed(await copy_of(self._http).aread())
            return
        decoder = self.result._client._make_sse_decoder()
        async for event in decoder.aiter_bytes(copy_of(self._http).aiter_bytes()):
            for item in _items_in(event):
                yield item

    def discard(self) -> None:
        self._http.close()

    async def discard_async(self) -> None:
        await self._http.aclose()

    def hand_over(self, observer: Observer) -> Any:
        observer.abandon_when_dropped()
        with _OBSERVING:
            (_observe_raw if _is_raw(self.result) else _observe_stream)(observer, self.result)
        return self.result


def _parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise BrokenReply from None


def _items_in(event: Any) -> Iterator[Any]:
    if event.data.startswith("{"):
        item = _parsed(event.data)
        if event.event == "error" or item.get("error") or item.get("type") == "error":
            raise BrokenReply
        yield item
    elif event.data.startswith("[DONE]"):
        yield END


class _Body(ClosingProxy):
    """An HTTP response's bytes, left unread. However a stream is closed, it ends up here."""

    def __iter__(self) -> Any:
        return iter(self.__wrapped__)

    def __aiter__(self) -> Any:
        return aiter(self.__wrapped__)


def _observe_stream(observer: Observer, stream: Any) -> None:
    # Every way of iterating a `Stream`, its helpers' included, goes through this one iterator.
    stream._iterator = StreamObject(stream._iterator).hand_over(observer)
    stream.response.stream = _Body(stream.response.stream, observer)


def _observe_raw(observer: Observer, raw: Any) -> None:
    """Reads only a body that is already in memory; otherwise waits until it is parsed."""
    is_read = False
    if raw.http_response.is_closed:
        with suppress(ValueError):  # Not JSON: a stream's events, or a broken reply.
            observer.see_whole(raw.http_response.json())
            is_read = True

    def see_parsed(parsed: Any) -> Any:
        with _OBSERVING:
            if is_stream(parsed):
                _observe_stream(observer, parsed)
            elif is_read:
                observer.fix(parsed)
            else:
                observer.see_whole(parsed)
        return parsed

    for parsed in raw._parsed_by_type.values():  # Another instrumentor may have parsed it already.
        see_parsed(parsed)
    theirs = raw._options.post_parser
    raw._options = copy.copy(raw._options)
    raw._options.post_parser = lambda parsed: see_parsed(theirs(parsed) if theirs else parsed)
