"""OpenTelemetry's own variables for export over OTLP, and the exporter that they ask for."""

from __future__ import annotations

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from runnerup.diagnostics import warn

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter


def _variable(name: str, signal: str = "TRACES") -> str:
    for prefix in (f"OTEL_EXPORTER_OTLP_{signal}_", "OTEL_EXPORTER_OTLP_"):
        if value := os.environ.get(prefix + name, "").strip():
            return value
    return ""


def endpoint() -> str:
    """Where spans are to go; empty if nowhere."""
    switched_off = os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() == "none"
    return "" if switched_off else _variable("ENDPOINT")


def _protocol(signal: str) -> str:
    by_port = "grpc" if _variable("ENDPOINT", signal).rstrip("/").endswith(":4317") else "http"
    return "grpc" if (_variable("PROTOCOL", signal) or by_port).lower() == "grpc" else "http"


def _exporter_package() -> str:
    return f"opentelemetry.exporter.otlp.proto.{_protocol('TRACES')}"


def metrics_exporters() -> list[str]:
    """The entry points of those that are asked for. The general endpoint alone asks for none."""
    has_endpoint = os.environ.get("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "").strip()
    listed = os.environ.get("OTEL_METRICS_EXPORTER", "").strip() or ("otlp" if has_endpoint else "")
    names = [name.strip().lower() for name in listed.split(",")]
    otlp = f"otlp_proto_{_protocol('METRICS')}"
    return [otlp if name == "otlp" else name for name in names if name not in ("", "none")]


def has_exporter() -> bool:
    return _is_installed(_exporter_package())


def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ModuleNotFoundError:
        return False


def warn_if_exporter_missing() -> None:
    if endpoint() and not _is_installed("opentelemetry.exporter.otlp"):
        _warn_of_missing_exporter()


def _warn_of_missing_exporter() -> None:
    warn(
        "otlp",
        "an OTLP endpoint is set, but its exporter is not installed. Install runnerup with the "
        "otlp extra, runnerup[otlp].",
        once=True,
    )


def span_exporter() -> SpanExporter | None:
    if not endpoint():
        return None
    if not has_exporter():
        _warn_of_missing_exporter()
        return None
    module = import_module(f"{_exporter_package()}.trace_exporter")
    exporter: SpanExporter = module.OTLPSpanExporter()
    return exporter
