"""Handing each kind of result to the host, so that we learn what it holds as the host reads it."""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from runnerup.diagnostics import Guard
from runnerup.runtime.proxies import WatchedBody, is_stream, tap
from runnerup.runtime.streams import Reader, Watch, relay, relay_async

Reopen = Callable[[], Any]
HandOver = Callable[[Watch, Any, Reopen], Any]

_WATCHING = Guard("watching a result")


def whole(watch: Watch, result: Any, reopen: Reopen) -> Any:
    watch.see_whole(result)
    return result


def generator(watch: Watch, result: Any, reopen: Reopen) -> Any:
    watch.outlive_the_call()
    return relay(Reader(watch, result, reopen))


def async_generator(watch: Watch, result: Any, reopen: Reopen) -> Any:
    watch.outlive_the_call()
    return relay_async(Reader(watch, result, reopen))


def whole_or_stream(watch: Watch, result: Any, reopen: Reopen) -> Any:
    if not is_stream(result):
        return whole(watch, result, reopen)
    watch.outlive_the_call()
    with _WATCHING:
        return tap(Reader(watch, result, reopen))
    return result


def from_an_sdk(watch: Watch, result: Any, reopen: Reopen) -> Any:
    """The host gets the very object that the SDK made. A refusal has been raised by now."""
    is_raw = hasattr(result.__class__, "http_request")
    if not is_raw and not is_stream(result):
        return whole(watch, result, reopen)
    watch.outlive_the_call()
    with _WATCHING:
        if is_raw:
            _watch_raw(watch, result)
        else:
            _watch_stream(watch, result)
    return result


def _watch_stream(watch: Watch, stream: Any) -> None:
    # Every way of iterating a `Stream`, its helpers' included, goes through this one iterator.
    stream._iterator = tap(Reader(watch, stream._iterator))
    stream.response.stream = WatchedBody(stream.response.stream, watch)


def _watch_raw(watch: Watch, raw: Any) -> None:
    """Reads only a body that is already in memory; otherwise waits for the host to parse it."""
    http, is_read = raw.http_response, False
    if not watch.chat.call.kwargs.get("stream") and http.is_closed:
        with suppress(ValueError):  # No JSON: the host will find that out for itself.
            watch.see_whole(http.json())
            is_read = True

    def see_parsed(parsed: Any) -> Any:
        with _WATCHING:
            if is_stream(parsed):
                _watch_stream(watch, parsed)
            elif is_read:
                watch.mend(parsed)
            else:
                watch.see_whole(parsed)
        return parsed

    for parsed in raw._parsed_by_type.values():  # Another instrumentor may have parsed it already.
        see_parsed(parsed)
    theirs = raw._options.post_parser
    raw._options = copy.copy(raw._options)
    raw._options.post_parser = lambda parsed: see_parsed(theirs(parsed) if theirs else parsed)
