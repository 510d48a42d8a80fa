"""One JSON POST, inside one deadline and with no retries."""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import urllib3
from urllib3 import exceptions

from runnerup.formats.fields import to_json
from runnerup.http import connections
from runnerup.http.connections import HttpError
from runnerup.version import __version__

_MAX_REPLY_BYTES = 1 << 20
_ERROR_BYTES_READ = 1024
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|too (long|many tokens)|maximum number of tokens", re.I
)
# OpenAI reports an empty account under status 429, and Anthropic under 400.
UNPAID = re.compile(r"insufficient[_ ](quota|credit|balance|funds)|credit balance is too low", re.I)


class Endpoint:
    """An address and its headers. Safe to share between threads. It raises only `HttpError`."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = url
        self._headers = {
            "Content-Type": "application/json",
            "User-Agent": f"runnerup/{__version__}",
            **headers,
        }
        self._pool = connections.pool_for(url)

    def post(self, body: object, deadline: float) -> Any:
        connections.deadline.set(deadline)
        try:
            received = self._exchange(to_json(body).encode())
        except (exceptions.HTTPError, OSError) as error:
            raise HttpError(_network_cause(error)) from None
        try:
            return json.loads(received)
        except (ValueError, RecursionError):
            raise HttpError("not_json") from None

    def _exchange(self, body: bytes) -> bytes:
        response = self._pool.request(
            "POST",
            self._url,
            body=body,
            headers=self._headers,
            timeout=urllib3.Timeout(total=connections.seconds_left()),
            redirect=False,
            preload_content=False,
            decode_content=False,
        )
        try:
            if response.status != 200:
                raise _failure(response)
            received = response.read(_MAX_REPLY_BYTES + 1)
            if len(received) > _MAX_REPLY_BYTES:
                raise HttpError("too_large")
            return received
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()


def _failure(response: urllib3.BaseHTTPResponse) -> HttpError:
    """Only its meaning is taken from the body, which may echo the key or the user's text."""
    status, body = response.status, ""
    with suppress(exceptions.HTTPError, OSError):
        if status in (400, 403, 422, 429):
            body = response.read(_ERROR_BYTES_READ).decode(errors="replace")
    return HttpError(
        str(status),
        wait_asked_for(response.headers),
        is_too_long=status in (400, 422) and bool(_TOO_LONG.search(body)),
        is_unpaid=bool(UNPAID.search(body)),
    )


def wait_asked_for(headers: Mapping[str, str]) -> float | None:
    milliseconds = retry_after(headers.get("Retry-After-Ms", ""))
    return milliseconds / 1000 if milliseconds else retry_after(headers.get("Retry-After", ""))


def retry_after(header: str) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or as a date."""
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except (ValueError, OverflowError, IndexError):
        return None
    return seconds if 0 < seconds < math.inf else None


def _network_cause(error: Exception) -> str:
    if isinstance(error, exceptions.ProxyError):
        return "proxy"
    if isinstance(error, exceptions.SSLError):
        return "tls"
    # In urllib3 2, a refused connection is a subclass of its timeout.
    is_refused = isinstance(error, exceptions.NewConnectionError)
    is_late = isinstance(error, exceptions.TimeoutError | TimeoutError) and not is_refused
    return "timeout" if is_late else "connection"
