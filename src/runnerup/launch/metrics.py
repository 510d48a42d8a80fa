"""Metrics for a launched program, only when asked for: many trace backends take none."""

from __future__ import annotations

from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from runnerup.support.diagnostics import HostGuard, warn
from runnerup.telemetry import otlp

if TYPE_CHECKING:
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import MetricReader


def provider() -> MeterProvider | None:
    readers = [reader for name in otlp.metrics_exporters() if (reader := _reader(name))]
    if not readers:
        return None
    from opentelemetry.sdk.metrics import MeterProvider

    return MeterProvider(readers)


def _reader(name: str) -> MetricReader | None:
    from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader

    for entry in entry_points(group="opentelemetry_metrics_exporter", name=name):
        with HostGuard(f"the metrics exporter {name}"):
            made = entry.load()()
            return made if isinstance(made, MetricReader) else PeriodicExportingMetricReader(made)
        return None
    warn(
        f"metrics {name}",
        f"the metrics exporter {name} is not installed; install it, or fix OTEL_METRICS_EXPORTER.",
        once=True,
    )
    return None
