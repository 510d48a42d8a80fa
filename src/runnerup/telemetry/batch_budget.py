"""How large a span's content may be, so that no default batch of spans exceeds 4 MiB.

A gRPC receiver refuses a larger batch whole, with the application's own spans in it. Every span
has a small allowance of its own. Beyond that, spans that could share a batch draw on one reserve,
so that content is cut only in a burst.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping

from runnerup.telemetry.content import MAX_BYTES, byte_length

_BATCH_SPANS = 512
_BATCH_SECONDS = 15.0  # The SDK waits 5 s between exports, and gives each one 10 s.
_OUR_BYTES = 3 << 20  # The rest is for the application's spans.
_SMALLEST_RESERVE = 512 << 10
_SMALLEST_ALLOWANCE, _LARGEST_ALLOWANCE = 400, 2000
_SPAN_FRAME, _PAIR_FRAME, _ITEM_FRAME, _NUMBER = 100, 6, 4, 7


def encoded_size(attributes: Mapping[str, object]) -> int:
    """About how many bytes these take in OTLP's protobuf."""
    return sum(len(name) + _PAIR_FRAME + _value_size(value) for name, value in attributes.items())


def _value_size(value: object) -> int:
    if isinstance(value, str):
        return _ITEM_FRAME + byte_length(value)
    if isinstance(value, list | tuple):
        return _ITEM_FRAME + sum(map(_value_size, value))
    return _ITEM_FRAME + _NUMBER


class BatchBudget:
    """Shared by the recorder's threads."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._draws: deque[tuple[float, int]] = deque()
        self._drawn = 0
        self._lock = threading.Lock()

    def room(self, other_bytes: int) -> int:
        """For the content of a span whose other attributes take this much."""
        expired = self._clock() - _BATCH_SECONDS
        with self._lock:
            while self._draws and (len(self._draws) >= _BATCH_SPANS or self._draws[0][0] < expired):
                self._drawn -= self._draws.popleft()[1]
        allowance = _allowance(other_bytes)
        full_batch = _BATCH_SPANS * (_SPAN_FRAME + other_bytes + allowance)
        reserve = max(_OUR_BYTES - full_batch, _SMALLEST_RESERVE)
        # Half of what is left, so that one large span does not starve the next.
        return min(allowance + max(reserve - self._drawn, 0) // 2, MAX_BYTES)

    def spend(self, other_bytes: int, content_bytes: int) -> None:
        draw = max(content_bytes - _allowance(other_bytes), 0)
        with self._lock:
            self._draws.append((self._clock(), draw))
            self._drawn += draw


def _allowance(other_bytes: int) -> int:
    left = _OUR_BYTES // _BATCH_SPANS - _SPAN_FRAME - other_bytes
    return min(max(left, _SMALLEST_ALLOWANCE), _LARGEST_ALLOWANCE)
