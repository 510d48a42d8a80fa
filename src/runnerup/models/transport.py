"""One JSON POST to a decision API, inside one deadline and with no retries."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

import urllib3

from runnerup.formats.fields import to_json
from runnerup.models.answers import invalid_reply
from runnerup.selection import DecisionError, Outcome
from runnerup.settings import Settings
from runnerup.version import __version__

_MAX_REPLY_BYTES = 1 << 20
_MAX_CONNECTIONS = 256


def resolve(
    settings: Settings, public_url: str, url_variable: str, key_variables: Sequence[str]
) -> tuple[str, str | None]:
    """The API root and the key. A provider's key never goes to `RUNNERUP_BASE_URL`."""
    if settings.base_url:
        return settings.base_url, settings.api_key
    keys = (settings.api_key, *(os.environ.get(name, "").strip() for name in key_variables))
    key = next(filter(None, keys), None)
    url = os.environ.get(url_variable, "").strip().rstrip("/") or public_url
    if key is None and url == public_url:
        raise DecisionError(
            f"no API key; set {key_variables[0]} or RUNNERUP_API_KEY", error_type="no_api_key"
        )
    return url, key


class Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = url
        self._headers = {
            "Content-Type": "application/json",
            "User-Agent": f"runnerup/{__version__}",
            **headers,
        }
        self._pool = urllib3.PoolManager(maxsize=_MAX_CONNECTIONS, retries=False)

    def post(self, body: object, deadline: float) -> Any:
        try:
            return json.loads(self._exchange(to_json(body).encode(), deadline))
        except urllib3.exceptions.NewConnectionError:
            raise _unreachable() from None
        except urllib3.exceptions.TimeoutError:
            raise _too_slow() from None
        except (urllib3.exceptions.HTTPError, OSError):
            raise _unreachable() from None
        except (ValueError, RecursionError):
            raise invalid_reply("is not JSON") from None

    def _exchange(self, body: bytes, deadline: float) -> bytes:
        response = self._pool.request(
            "POST",
            self._url,
            body=body,
            headers=self._headers,
            timeout=urllib3.Timeout(total=_remaining(deadline)),
            redirect=False,
            preload_content=False,
        )
        try:
            if response.status != 200:
                # The body is never read: an error may echo the key or the user's text.
                raise DecisionError(
                    f"the decision API answered with status {response.status}",
                    error_type=str(response.status),
                )
            received = bytearray()
            while piece := response.read1(1 << 16):
                _remaining(deadline)
                received += piece
                if len(received) > _MAX_REPLY_BYTES:
                    raise invalid_reply("is too large")
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        return bytes(received)


def _remaining(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise _too_slow()
    return seconds


def _too_slow() -> DecisionError:
    return DecisionError("no decision within RUNNERUP_TIMEOUT", outcome=Outcome.TIMEOUT)


def _unreachable() -> DecisionError:
    return DecisionError(
        "the decision API cannot be reached; check RUNNERUP_BASE_URL and the network",
        error_type="connection",
    )
