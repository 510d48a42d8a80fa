"""Whether the log and the exporter can take decisions."""

from __future__ import annotations

import errno
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from runnerup.doctor.finding import Finding
from runnerup.settings import Settings, without_secrets
from runnerup.telemetry import otlp

_TRIAL_BYTES = 1 << 16


def output_findings(settings: Settings) -> Iterator[Finding]:
    if settings.log:
        try:
            _try_writing(Path(settings.log))
        except OSError as error:
            cause = f"RUNNERUP_LOG={settings.log} cannot be written: {error.strerror}."
            yield Finding("problem", cause)
    if "none" in os.environ.get("OTEL_TRACES_EXPORTER", "").lower():
        yield Finding("note", "OTEL_TRACES_EXPORTER is none, so no span is exported.")
    if not settings.log and not otlp.span_exporter_names():
        yield Finding(
            "note",
            "Decisions are kept only if the program sets up a tracer provider. Otherwise set "
            "RUNNERUP_LOG, or OTEL_EXPORTER_OTLP_ENDPOINT under `runnerup run`.",
        )
    yield from (Finding("problem", problem) for problem in otlp.problems())
    if (endpoint := otlp.endpoint()) and not _is_listening(endpoint):
        yield Finding(
            "problem", f"Nothing answers at the OTLP endpoint {without_secrets(endpoint)}."
        )


def _try_writing(log: Path) -> None:
    """Only a write shows a full disk or quota. It goes beside the log, which is left as it is."""
    if log.is_fifo():  # Opening it would wait for a reader, and closing it would end the reader.
        if not os.access(log, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        return
    if exists := log.exists():
        with log.open("ab", buffering=0) as file:
            file.write(b"")
        if not log.is_file():
            return
    folder = next(parent for parent in log.resolve().parents if parent.exists())
    if exists and not os.access(folder, os.W_OK):
        if not shutil.disk_usage(folder).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return
    with tempfile.TemporaryFile(dir=folder) as trial:
        trial.write(os.urandom(_TRIAL_BYTES))  # Zeros might take no room.
        trial.flush()
        os.fsync(trial.fileno())


def _is_listening(endpoint: str) -> bool:
    from runnerup.http.connections import proxy_for

    try:
        url = endpoint if "://" in endpoint else f"http://{endpoint}"
        address = urlsplit(proxy_for(url) or url)
        port = address.port or (443 if address.scheme == "https" else 80)
        socket.create_connection((address.hostname, port), timeout=3).close()
    except (OSError, ValueError):
        return False
    return True
