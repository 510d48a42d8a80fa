"""Keeps a fork, or the interpreter's exit, from catching a thread inside onnxruntime."""

from __future__ import annotations

import atexit

from runnerup.support.forking import ForkGuard

no_fork = ForkGuard(timeout=5)
"""Around imports and calls into onnxruntime, whose locks a forked child could never take."""


class _HoldAtExit:
    """Python ends a daemon thread where it next takes the GIL, which in C++ aborts the process.

    So the exiting thread takes the guard for good. It must do so after every exit handler, since
    those may wait for decisions, and `atexit` drops its references only when all have run.
    """

    _is_exiting = False

    def __call__(self) -> None:
        self._is_exiting = True  # `multiprocessing` also drops them, unrun, in a new child.

    def __del__(self) -> None:
        if self._is_exiting:
            no_fork.__enter__()


atexit.register(_HoldAtExit())
