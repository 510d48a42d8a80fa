"""Shared HTTP connections on which every read ends at the caller's deadline.

A socket's timeout starts again with each byte, so by itself it lets a reply drip for ever.
"""

from __future__ import annotations

import http.client
import io
import math
import os
import socket
import ssl
import time
import urllib.request
from contextvars import ContextVar
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

deadline: ContextVar[float] = ContextVar("runnerup_deadline")

_MAX_CONNECTIONS = 256
_LONGEST_IDLE_SECONDS = 60.0


class HttpError(Exception):
    """`cause` is a status, or a word such as "timeout" or "tls". It holds nothing that was sent."""

    def __init__(
        self,
        cause: str,
        retry_after: float | None = None,
        *,
        is_too_long: bool = False,
        is_unpaid: bool = False,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.retry_after = retry_after
        self.is_too_long = is_too_long or cause == "413"
        self.is_unpaid = is_unpaid or cause == "402"

    @property
    def is_rejection(self) -> bool:
        """Whether the server found fault with the request's body."""
        return self.cause in ("400", "413", "422") and not self.is_unpaid


def seconds_left() -> float:
    seconds = deadline.get() - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds


class _Reader(io.RawIOBase):
    def __init__(self, raw: io.RawIOBase, connected: socket.socket) -> None:
        self._raw = raw
        self._socket = connected

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(seconds_left())
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, connected: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(connected, *args, **kwargs)
        self.fp = io.BufferedReader(_Reader(self.fp.detach(), connected))


class _Connection(urllib3.connection.HTTPConnection):
    response_class = _Response
    _used_at = math.inf

    def request(self, *args: Any, **kwargs: Any) -> None:
        self._used_at = time.monotonic()
        super().request(*args, **kwargs)

    @property
    def is_connected(self) -> bool:
        # A firewall forgets an idle connection without a word, and a request on it would hang.
        return time.monotonic() - self._used_at < _LONGEST_IDLE_SECONDS and super().is_connected


class _SecureConnection(_Connection, urllib3.connection.HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _SecureConnection


def proxy_for(url: str) -> str | None:
    """What `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` say of this address."""
    address = urlsplit(url)
    proxies = urllib.request.getproxies_environment()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    host = address.netloc.rpartition("@")[2]
    if not proxy or urllib.request.proxy_bypass_environment(host, proxies):  # type: ignore[attr-defined]
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def pool_for(url: str) -> urllib3.PoolManager:
    return _pool(urlsplit(url).scheme, proxy_for(url), os.getpid())


@lru_cache(maxsize=8)
def _pool(scheme: str, proxy: str | None, process: int) -> urllib3.PoolManager:
    """`process` is only part of the key: a forked child must not share its parent's sockets."""
    options: dict[str, Any] = {"maxsize": _MAX_CONNECTIONS, "retries": False}
    if scheme == "https":  # Else each new connection would read the trust store again.
        options["ssl_context"] = _tls_context()
    pool = _through(proxy, options) if proxy else urllib3.PoolManager(**options)
    pool.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}
    return pool


def _tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    has_roots = context.get_ca_certs() or ssl.get_default_verify_paths().capath
    if not has_roots and not os.environ.get("SSL_CERT_FILE"):  # As in python.org's macOS build.
        import certifi

        context.load_verify_locations(certifi.where())
    return context


def _through(proxy: str, options: dict[str, Any]) -> urllib3.PoolManager:
    try:
        address = urlsplit(proxy)
        login = address.username and unquote(f"{address.username}:{address.password or ''}")
        headers = urllib3.make_headers(proxy_basic_auth=login or None)
        return urllib3.ProxyManager(proxy, proxy_headers=headers, **options)
    except ValueError:
        raise HttpError("proxy_address") from None
