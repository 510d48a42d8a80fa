"""Makes a fork wait for work that would leave a lock held for ever in the child.

That is an import, which holds its module's lock, and any call into onnxruntime.
"""

from __future__ import annotations

import os
import threading
from contextlib import AbstractContextManager, suppress

_LONGEST_WAIT_SECONDS = 10
_lock = threading.RLock()


def no_fork() -> AbstractContextManager[bool]:
    return _lock


def _before() -> None:
    _lock.acquire(timeout=_LONGEST_WAIT_SECONDS)


def _after_in_parent() -> None:
    with suppress(RuntimeError):  # The wait ran out.
        _lock.release()


def _after_in_child() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before, after_in_parent=_after_in_parent, after_in_child=_after_in_child
    )
