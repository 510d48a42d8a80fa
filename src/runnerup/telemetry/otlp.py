"""OpenTelemetry's own variables for export, and the exporters that they ask for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from typing import TYPE_CHECKING

from runnerup.support.diagnostics import warn
from runnerup.telemetry import export_variables

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter

OTLP = "otlp"
_GRPC, _PROTOBUF, _JSON = "grpc", "http/protobuf", "http/json"
_ENTRY_POINTS = {_GRPC: "otlp_proto_grpc", _PROTOBUF: "otlp_proto_http", _JSON: "otlp_json_http"}
_PROTOCOLS = {entry_point: protocol for protocol, entry_point in _ENTRY_POINTS.items()}
_NO_OTLP = (
    "spans are to go over OTLP, but its exporter is not installed. Install runnerup with the otlp "
    "extra, runnerup[otlp]."
)


def _variables(name: str, signal: str) -> dict[str, str]:
    """Those that are set. The signal's own comes first, as it outranks the general one."""
    labels = (f"OTEL_EXPORTER_OTLP_{signal}_{name}", f"OTEL_EXPORTER_OTLP_{name}")
    return {label: value for label in labels if (value := os.environ.get(label, "").strip())}


def _given_endpoint(signal: str) -> str:
    return next(iter(_variables("ENDPOINT", signal).values()), "")


def _listed(signal: str, *, has_endpoint: bool) -> list[str]:
    """The specification's default is otlp. Ours is that only if an endpoint asks for it."""
    value = os.environ.get(f"OTEL_{signal}_EXPORTER", "").lower()
    names = [name for part in value.split(",") if (name := part.strip())]
    if not names:
        return [OTLP] if has_endpoint else []
    return [] if "none" in names else list(dict.fromkeys(names))


def span_exporter_names() -> list[str]:
    return _listed("TRACES", has_endpoint=bool(_given_endpoint("TRACES")))


def other_exporter_names() -> list[str]:
    return [name for name in span_exporter_names() if name != OTLP and name not in _PROTOCOLS]


def _otlp_protocol() -> str | None:
    """`None` if spans do not go over OTLP."""
    for name in span_exporter_names():
        if name == OTLP or name in _PROTOCOLS:
            return _PROTOCOLS.get(name) or _protocol("TRACES")
    return None


def _protocol(signal: str) -> str:
    for value in _variables("PROTOCOL", signal).values():
        if (protocol := value.lower()) in _ENTRY_POINTS:
            is_missing = protocol == _JSON and not _entry_point(_ENTRY_POINTS[_JSON], signal)
            return _PROTOBUF if is_missing else protocol
    return _GRPC if _given_endpoint(signal).rstrip("/").endswith(":4317") else _PROTOBUF


def endpoint() -> str:
    """Where spans go over OTLP; empty if nowhere."""
    if protocol := _otlp_protocol():
        return (
            _given_endpoint("TRACES") or f"http://localhost:{4317 if protocol == _GRPC else 4318}"
        )
    return ""


def metrics_exporters() -> list[str]:
    """The entry points of those that are asked for. The general endpoint alone asks for none."""
    has_endpoint = bool(os.environ.get("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "").strip())
    return [
        _ENTRY_POINTS[_protocol("METRICS")] if name == OTLP else name
        for name in _listed("METRICS", has_endpoint=has_endpoint)
    ]


def _entry_point(name: str, signal: str = "TRACES") -> EntryPoint | None:
    group = f"opentelemetry_{signal.lower()}_exporter"
    return next(iter(entry_points(group=group, name=name)), None)


def _has_an_otlp_package() -> bool:
    try:
        return find_spec("opentelemetry.exporter.otlp") is not None
    except ModuleNotFoundError:
        return False


def _span_entry_points() -> dict[str, EntryPoint | None]:
    """By name, with every spelling of OTLP as one. `None` for one that is not installed."""
    found = {name: _entry_point(name) for name in other_exporter_names()}
    if protocol := _otlp_protocol():
        found[OTLP] = _entry_point(_ENTRY_POINTS[protocol]) if _has_an_otlp_package() else None
    return found


def problems() -> Iterator[str]:
    """What keeps spans from going where, or as, the variables say."""
    for name, entry_point in _span_entry_points().items():
        if entry_point is None:
            unknown = f"OTEL_TRACES_EXPORTER names {name}, which is not an installed exporter."
            yield _NO_OTLP if name == OTLP else unknown
    if OTLP not in span_exporter_names():
        return
    used = _protocol("TRACES")
    for label, value in _variables("PROTOCOL", "TRACES").items():
        if value.lower() not in _ENTRY_POINTS:
            yield f"{label}={value!r} is not one of {', '.join(_ENTRY_POINTS)}. Using {used}."
            continue
        if value.lower() != used:
            yield f"{label}={value} needs an exporter that is not installed. Using {used}."
        return


def warn_if_exporter_missing() -> None:
    if endpoint() and not _has_an_otlp_package():
        warn(_NO_OTLP, _NO_OTLP, once=True)


def span_exporters() -> dict[str, Callable[[], SpanExporter]]:
    """How to make each one that is asked for. Nothing is imported until then."""
    for problem in problems():
        warn(problem, problem, once=True)
    make = partial(_make, variables=export_variables.current())
    return {name: partial(make, entry) for name, entry in _span_entry_points().items() if entry}


def _make(entry_point: EntryPoint, variables: dict[str, str]) -> SpanExporter:
    kind: Callable[[], SpanExporter] = entry_point.load()
    with export_variables.put_back(variables):
        return kind()
