"""A run that is stopped costs its process. A forked copy saves importing the agent again."""

from __future__ import annotations

import inspect
import os
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

_HAS_OWN_SESSION = sys.platform != "win32" and os.getsid(0) == os.getpid()


def end_process_group() -> NoReturn:
    """A worker and each copy lead a group, which holds whatever the agent has started."""
    if _HAS_OWN_SESSION:
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


class Copies:
    """Make it before the agent is imported."""

    def __init__(self) -> None:
        self._imported = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (lasts as the process)
        self._ours = _what_a_fork_breaks()
        self._known: set[str] = set()

    @property
    def are_faithful(self) -> bool:
        """A fork lacks the agent's threads, and shares its connections. On macOS it may crash."""
        return sys.platform == "linux" and _what_a_fork_breaks() <= self._ours

    def run(self, work: Callable[[], NoReturn]) -> None:
        self._known = set(sys.modules)
        lifeline, our_end = os.pipe()
        if not (pid := os.fork()):
            try:
                os.setpgid(0, 0)
                os.close(our_end)
                threading.Thread(target=_end_with_worker, args=(lifeline,), daemon=True).start()
                work()
            finally:
                os._exit(1)
        os.waitpid(pid, 0)
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        os.close(lifeline)
        os.close(our_end)
        self._import_what_it_did()

    def _import_what_it_did(self) -> None:
        self._imported.seek(0)
        for name in self._imported.read().decode().split():
            with suppress(Exception):  # Then each copy goes on importing it for itself.
                import_module(name)
        self._imported.seek(0)
        self._imported.truncate()

    def pass_on_imports(self) -> None:
        """In a copy: name the libraries that the run imported, so that later copies have them."""
        libraries = tuple(site.getsitepackages())
        for name, module in sys.modules.copy().items():
            # Read from the dict, so that a lazy module is not made to load.
            file = name not in self._known and inspect.getattr_static(module, "__file__", None)
            if isinstance(file, str) and file.startswith(libraries):
                self._imported.write(f"{name}\n".encode())


def _end_with_worker(lifeline: int) -> None:
    os.read(lifeline, 1)
    end_process_group()


def _what_a_fork_breaks() -> set[object]:
    found: set[object] = set(threading.enumerate())
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            if (target := descriptor.readlink().name).startswith(("socket:", "pipe:")):
                found.add(target)
    return found
