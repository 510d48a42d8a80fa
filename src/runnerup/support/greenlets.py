"""Under gevent's monkey patches our threads are greenlets, and share one thread with the host's.

Work that computes or blocks in C would then stop every request, so it moves to a real thread.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def patching_gevent() -> Any:
    """The gevent package if it has replaced threads, else `None`."""
    monkey = sys.modules.get("gevent.monkey")
    is_patched = getattr(monkey, "is_module_patched", None)
    return sys.modules["gevent"] if is_patched and is_patched("threading") else None


def on_a_real_thread(work: Callable[[], T]) -> T:
    """Run `work` and wait for it, while other greenlets go on."""
    if not (gevent := patching_gevent()):
        return work()

    def caught() -> tuple[Any, BaseException | None]:
        try:
            return work(), None
        except BaseException as error:  # Left to gevent, it would be printed too.
            return None, error

    result: T
    result, error = gevent.get_hub().threadpool.apply(copy_context().run, (caught,))
    if error:
        raise error
    return result


def let_others_run() -> None:
    if gevent := patching_gevent():
        gevent.sleep(0)
