"""Writing a file whole or not at all, and privately where it may quote users."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from runnerup.formats.fields import encodable
from runnerup.selection import UsageError


@contextmanager
def naming_failures(path: str | Path) -> Iterator[None]:
    """The error of a full disk names no file."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def open_private(path: str | Path, mode: str) -> IO[bytes]:
    """Open for writing. The file becomes its owner's only, because it may hold users' text."""
    if Path(path).is_file():
        with suppress(OSError):  # Some file systems have no modes.
            Path(path).chmod(0o600)
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def replacing(path: str | Path, *, private: bool) -> Iterator[IO[bytes]]:
    """A file that replaces `path` whole or not at all. Its folder is made if need be."""
    target = Path(path)
    with naming_failures(path):
        if target.exists() and not target.is_file():  # A device or a pipe must not be replaced.
            with target.open("wb") as device:
                yield device
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
        try:
            with open_private(draft, "xb") if private else draft.open("xb") as file:
                if target.exists() and not private:
                    with suppress(OSError):
                        shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_atomically(path: str | Path, data: str | bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(encodable(data).encode() if isinstance(data, str) else data)
