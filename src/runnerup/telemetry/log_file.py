"""`RUNNERUP_LOG`: one span a line, in OTLP's JSON encoding."""

from __future__ import annotations

import os
import secrets
import stat
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from opentelemetry.trace import SpanContext

from runnerup.formats.fields import to_json
from runnerup.support.diagnostics import warn
from runnerup.support.greenlets import on_a_real_thread
from runnerup.telemetry import names
from runnerup.telemetry.record import Record
from runnerup.telemetry.review_record import ReviewRecord
from runnerup.version import __version__

_KIND_INTERNAL = 1
_STATUS_OK, _STATUS_ERROR = 1, 2


def log_line(
    record: Record | ReviewRecord,
    attributes: Mapping[str, Any],
    own: SpanContext,
    parent: SpanContext,
    resource: Mapping[str, Any],
) -> bytes:
    # With no SDK a span has no ids of its own: it has none, or its parent's.
    has_ids = own.is_valid and own.span_id != parent.span_id
    span = {
        "traceId": f"{own.trace_id or parent.trace_id or secrets.randbits(128):032x}",
        "spanId": f"{own.span_id if has_ids else secrets.randbits(64):016x}",
        **({"parentSpanId": f"{parent.span_id:016x}"} if parent.is_valid else {}),
        "name": names.REVIEW_SPAN if isinstance(record, ReviewRecord) else names.SPAN,
        "kind": _KIND_INTERNAL,
        "startTimeUnixNano": str(record.start_ns),
        "endTimeUnixNano": str(record.end_ns),
        "attributes": _pairs(attributes),
        "status": (
            {"code": _STATUS_ERROR, "message": str(record.error)}
            if record.error
            else {"code": _STATUS_OK}
        ),
    }
    scope = {"scope": {"name": names.SCOPE, "version": __version__}, "spans": [span]}
    batch = {"resource": {"attributes": _pairs(resource)}, "scopeSpans": [scope]}
    return f"{to_json({'resourceSpans': [batch]})}\n".encode()


def append(path: str, line: bytes) -> None:
    """One write to a freshly opened file, so that processes can share it and it can rotate."""
    try:
        try:
            descriptor = _open(path)
        except FileNotFoundError:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            descriptor = _open(path)
        try:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode):
                _make_private(path, status.st_mode)
                is_cut_off = status.st_size and _ends_in_mid_line(path)
                _write(descriptor, b"\n" + line if is_cut_off else line)
            else:
                on_a_real_thread(partial(_write_alone, descriptor, line))
        finally:
            os.close(descriptor)
    except OSError as error:
        warn("log", f"cannot write RUNNERUP_LOG={path}: {error.strerror}. Decisions are not saved.")


def _make_private(path: str, mode: int) -> None:
    """`touch` and log rotation make files that all can read. One shared with a group stays so."""
    if mode & stat.S_IROTH:
        with suppress(OSError):  # It is another's file, or the file system has no modes.
            Path(path).chmod(0o600)


def _write_alone(descriptor: int, line: bytes) -> None:
    """A pipe keeps only 4 KiB of a write together, so processes take turns. Closing unlocks it."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):  # Not every device can be locked.
            fcntl.lockf(descriptor, fcntl.LOCK_EX)
    _write(descriptor, line)


def _write(descriptor: int, data: bytes) -> None:
    """A signal or a full disk can cut a write short, and only the next one tells which."""
    while data:
        data = data[os.write(descriptor, data) :]


def _ends_in_mid_line(path: str) -> bool:
    """A crash or a full disk may have cut the last line off, and it must not swallow ours."""
    with suppress(OSError), Path(path).open("rb", buffering=0) as log:
        log.seek(-1, os.SEEK_END)
        return log.read(1) != b"\n"
    return False


def _open(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)


def _pairs(attributes: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _any_value(value)} for key, value in attributes.items()]


def _any_value(value: object) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": [_any_value(item) for item in value]}}
    return {"stringValue": str(value)}
