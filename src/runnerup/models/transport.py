"""One JSON POST to a decision API, inside one deadline and with no retries."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import urllib3
from urllib3 import exceptions

from runnerup.formats.fields import to_json
from runnerup.models import connections
from runnerup.models.answers import invalid_reply, too_slow
from runnerup.selection import DecisionError
from runnerup.version import __version__

_MAX_REPLY_BYTES = 1 << 20
_CHECK_REQUEST = "check the name in RUNNERUP_MODEL, or lower RUNNERUP_MAX_OPTIONS (Ollama takes 26)"
_ADVICE = {
    400: f"{_CHECK_REQUEST}; Gemini also answers so to a bad API key",
    401: "check the API key (RUNNERUP_API_KEY is the only one sent to RUNNERUP_BASE_URL)",
    402: "check the account's credit",
    403: "check that the API key may use this model",
    404: "check the name in RUNNERUP_MODEL, and that RUNNERUP_BASE_URL ends in a version, as /v1",
    407: "check the login in HTTPS_PROXY or HTTP_PROXY",
    413: "lower RUNNERUP_MAX_OPTIONS",
    422: _CHECK_REQUEST,
    429: "raise the account's rate limit, or lower RUNNERUP_SAMPLE_RATE and RUNNERUP_ROLLOUT",
}


class Endpoint:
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
            raise _network_failure(error) from None
        try:
            return json.loads(received)
        except (ValueError, RecursionError):
            raise invalid_reply("is not JSON; check RUNNERUP_BASE_URL") from None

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
                # The body is never read: an error may echo the key or the user's text.
                raise _status_failure(response.status, response.headers)
            received = response.read(_MAX_REPLY_BYTES + 1)
            if len(received) > _MAX_REPLY_BYTES:
                raise invalid_reply("is too large")
            return received
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()


def _status_failure(status: int, headers: Mapping[str, str]) -> DecisionError:
    otherwise = "check the provider's status" if status >= 500 else "check RUNNERUP_BASE_URL"
    milliseconds = retry_after(headers.get("Retry-After-Ms", ""))
    wait = milliseconds / 1000 if milliseconds else retry_after(headers.get("Retry-After", ""))
    return DecisionError(
        f"the decision API answered with status {status}; {_ADVICE.get(status, otherwise)}",
        error_type=str(status),
        retry_after=wait,
    )


def retry_after(header: str) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or as a date."""
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except (ValueError, OverflowError, IndexError):
        return None
    return seconds if 0 < seconds < math.inf else None


def _network_failure(error: Exception) -> DecisionError:
    if isinstance(error, exceptions.ProxyError):
        problem = "the proxy cannot reach the decision API; check HTTPS_PROXY and NO_PROXY"
        return DecisionError(problem, error_type="proxy")
    if isinstance(error, exceptions.SSLError):
        problem = "no secure connection to the decision API; for a private CA, set SSL_CERT_FILE"
        return DecisionError(problem, error_type="tls")
    # To urllib3, a refused connection is a kind of timeout.
    is_refused = isinstance(error, exceptions.NewConnectionError)
    if isinstance(error, exceptions.TimeoutError | TimeoutError) and not is_refused:
        return too_slow()
    return DecisionError(
        "the connection to the decision API failed; check RUNNERUP_BASE_URL and the network",
        error_type="connection",
    )
