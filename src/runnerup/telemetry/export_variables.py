"""The exporters' variables as they were at the start, for an exporter that is made later.

A program may set them to its own backend's address and key meanwhile. OpenTelemetry's exporters
(1.46) add the environment's headers to any that they are given, so arguments cannot keep those out.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_PREFIXES = ("OTEL_EXPORTER_", "OTEL_METRICS_EXPORTER")


def current() -> dict[str, str]:
    return {name: value for name, value in os.environ.copy().items() if name.startswith(_PREFIXES)}


@contextmanager
def put_back(earlier: Mapping[str, str]) -> Iterator[None]:
    """Touches only those that have changed. Other threads see them too, so keep the block short."""
    now = current()
    changed = {name for name, _ in earlier.items() ^ now.items()}
    for name in changed:
        _set(name, earlier.get(name))
    try:
        yield
    finally:
        for name in changed:
            if os.environ.get(name) == earlier.get(name):  # Else the program has set it again.
                _set(name, now.get(name))


def _set(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
