"""A batch span processor that starts no thread and imports no exporter until it is needed."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from runnerup.runtime.limits import Limits
from runnerup.support.diagnostics import HostGuard
from runnerup.support.forking import ForkGuard
from runnerup.support.greenlets import on_a_real_thread
from runnerup.telemetry import names

_USUAL_IMPORT_SECONDS = 5.0
_BATCH_MILLISECONDS = 500  # A signal that kills the program loses the batch.


class _DeferredExporter(SpanExporter):
    """Made at the first export, so that no request of the application's waits for the import."""

    def __init__(self, make: Callable[[], SpanExporter]) -> None:
        self._make = make
        self._making = ForkGuard(_USUAL_IMPORT_SECONDS)
        self._exporter: SpanExporter | None = None

    def prepare(self) -> None:
        with self._making, HostGuard("the span exporter"):
            self._exporter = self._exporter or on_a_real_thread(self._make)

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        self.prepare()
        return self._exporter.export(spans) if self._exporter else SpanExportResult.FAILURE

    def shutdown(self) -> None:
        if self._exporter:
            self._exporter.shutdown()


class _Pipeline(NamedTuple):
    batches: BatchSpanProcessor
    exporter: _DeferredExporter


class OwnSpanProcessor(SpanProcessor):
    """Exports runnerup's spans alone, on whichever provider it is put."""

    def __init__(self, make_exporter: Callable[[], SpanExporter]) -> None:
        self._make_exporter = make_exporter
        # At most one. `setdefault` settles a race to start, since a lock made before gevent's
        # patches would stop every greenlet.
        self._started: dict[int, _Pipeline] = {}
        # This hook runs before thread pools close, which `atexit` does not. Importing the gRPC
        # exporter (1.46) needs one, for `Resource.create`.
        threading._register_atexit(self._prepare_for_exit)  # type: ignore[attr-defined]

    def start(self) -> None:
        if not self._started:
            with HostGuard("the span processor"):
                new = self._new_pipeline()
                if self._started.setdefault(0, new) is not new:
                    new.batches.shutdown()

    def _new_pipeline(self) -> _Pipeline:
        # A whole backlog may arrive at once at exit, and the SDK's default queue would drop some.
        size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else Limits().max_backlog
        delay = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else _BATCH_MILLISECONDS
        exporter = _DeferredExporter(self._make_exporter)
        batches = BatchSpanProcessor(exporter, max_queue_size=size, schedule_delay_millis=delay)
        return _Pipeline(batches, exporter)

    def _prepare_for_exit(self) -> None:
        if sum(not thread.daemon for thread in threading.enumerate()) > 1:
            self.start()  # The program goes on in its other threads.
        if started := self._started.get(0):
            started.exporter.prepare()

    def on_end(self, span: ReadableSpan) -> None:
        if span.instrumentation_scope and span.instrumentation_scope.name == names.SCOPE:
            self.start()
            if started := self._started.get(0):
                started.batches.on_end(span)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        started = self._started.get(0)
        return started.batches.force_flush(timeout_millis) if started else True

    def shutdown(self) -> None:
        if started := self._started.get(0):
            started.batches.shutdown()
