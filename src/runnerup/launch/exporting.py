"""A batch span processor that starts no thread and imports no exporter until it is needed."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from runnerup.diagnostics import HostGuard
from runnerup.forking import ForkGuard
from runnerup.greenlets import on_a_real_thread
from runnerup.runtime.limits import Limits

_USUAL_IMPORT_SECONDS = 5.0


class _DeferredExporter(SpanExporter):
    """Made at the first export, so that no request of the application's waits for the import."""

    def __init__(self, make: Callable[[], SpanExporter]) -> None:
        self._make = make
        self._making = ForkGuard(_USUAL_IMPORT_SECONDS)
        self._exporter: SpanExporter | None = None

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        if self._exporter is None:
            with self._making, HostGuard("the span exporter"):
                self._exporter = on_a_real_thread(self._make)
        return self._exporter.export(spans) if self._exporter else SpanExportResult.FAILURE

    def shutdown(self) -> None:
        if self._exporter:
            self._exporter.shutdown()


class DeferredProcessor(SpanProcessor):
    def __init__(self, make_exporter: Callable[[], SpanExporter]) -> None:
        self._make_exporter = make_exporter
        self._batches: BatchSpanProcessor | None = None
        self._started: dict[None, BatchSpanProcessor] = {}

    def start(self) -> None:
        if self._batches is None:
            with HostGuard("the span processor"):
                new = self._new_processor()
                # No lock: one made before gevent's patches would stop every greenlet.
                self._batches = self._started.setdefault(None, new)
                if self._batches is not new:
                    new.shutdown()

    def _new_processor(self) -> BatchSpanProcessor:
        # A whole backlog may arrive at once at exit, and the SDK's default queue would drop some.
        size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else Limits().max_backlog
        return BatchSpanProcessor(_DeferredExporter(self._make_exporter), max_queue_size=size)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        self.start()

    def on_end(self, span: ReadableSpan) -> None:
        if self._batches:
            self._batches.on_end(span)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._batches.force_flush(timeout_millis) if self._batches else True

    def shutdown(self) -> None:
        if self._batches:
            self._batches.shutdown()
