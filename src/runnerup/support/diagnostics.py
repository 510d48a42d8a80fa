"""runnerup's own log: rate-limited warnings, and the guard that keeps our bugs from the host."""

from __future__ import annotations

import logging
import math
import time
import traceback
from contextlib import suppress
from types import TracebackType

logger = logging.getLogger("runnerup")

_REPEAT_SECONDS = 300.0
_MAX_TOPICS = 1024
_quiet_until: dict[str, float] = {}


def warn(topic: str, message: str, *, once: bool = False) -> None:
    """Log a warning, unless one on this topic was logged recently (or ever, with `once`)."""
    if _is_due(topic, math.inf if once else _REPEAT_SECONDS):
        _log(logging.WARNING, "runnerup: %s", message)


def _log(level: int, template: str, *values: object) -> None:
    # A filter of the host's may raise, as one that reads the current request does on our threads.
    with suppress(Exception):
        logger.log(level, template, *values, stacklevel=2)


def _is_due(topic: str, quiet_seconds: float) -> bool:
    now = time.monotonic()
    if now < _quiet_until.get(topic, -math.inf):
        return False
    if len(_quiet_until) >= _MAX_TOPICS:
        _quiet_until.clear()
    _quiet_until[topic] = now + quiet_seconds
    return True


class Guard:
    """Logs and swallows an `Exception` from our own code. The host's call stays outside it.

    Cancellation and interrupts are no `Exception`, so they pass.
    """

    __slots__ = ("_activity",)

    def __init__(self, activity: str) -> None:
        self._activity = activity

    def __enter__(self) -> None:
        return None

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> bool:
        if not isinstance(error, Exception):
            return False
        self._report(type(error).__name__, trace)
        return True

    def _report(self, kind: str, trace: TracebackType | None) -> None:
        # The exception's message may quote a prompt, so only its type and place are logged.
        if _is_due(f"internal {self._activity}", _REPEAT_SECONDS):
            _log(
                logging.ERROR,
                "runnerup: internal %s while %s. Your application is not affected; "
                "please report this.\n%s",
                kind,
                self._activity,
                "".join(traceback.format_tb(trace)).rstrip(),
            )


class HostGuard(Guard):
    """The same around a part that the host set up, such as an exporter: no bug of ours."""

    __slots__ = ()

    def _report(self, kind: str, trace: TracebackType | None) -> None:
        *_, (frame, line) = traceback.walk_tb(trace)
        warn(
            f"host {self._activity}",
            f"{self._activity} raised {kind} at {frame.f_code.co_filename}:{line}, so it misses "
            "decisions. Check your OpenTelemetry setup. Chat calls are not affected.",
        )
