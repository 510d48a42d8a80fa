"""What `runnerup run` does inside the program that it starts."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from runnerup.instrumentor import RunnerupInstrumentor, when_a_framework_is_imported
from runnerup.launch import console, metrics, summary, tally, tracing
from runnerup.runtime.intercept import sigterm
from runnerup.runtime.recording.recorder import on_first_use
from runnerup.settings import read_settings, variable
from runnerup.support.diagnostics import Guard, HostGuard
from runnerup.telemetry import export_variables
from runnerup.telemetry.emitter import FallbackProviders, listeners, review_listeners

QUIET_VARIABLE = "_RUNNERUP_QUIET"


def child_environment(*, quiet: bool) -> dict[str, str]:
    """This environment, with our `sitecustomize` first on the path of any Python started in it."""
    paths = [str(Path(__file__).with_name("site")), os.environ.get("PYTHONPATH")]
    return {
        **os.environ,
        **_absolute_paths(),
        **tally.variables_for_the_program(),
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        QUIET_VARIABLE: "1" if quiet else "",
    }


def _absolute_paths() -> dict[str, str]:
    """The variables that hold a path, since a process below us may start in another directory."""
    settings, _ = read_settings()
    fitted = str(settings.model) if settings.model.path else None
    paths = {"log": settings.log, "encoder_dir": settings.encoder_dir, "model": fitted}
    return {variable(name): path for name, path in paths.items() if path}


def is_disabled() -> bool:
    listed = os.environ.get("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", "")
    return bool({"runnerup", "*"} & {name.strip() for name in listed.split(",")})


def start() -> None:
    """Runs before the program's first line, which may be gevent's `patch_all()`.

    A thread or an HTTP library from before that line would break, so both wait until needed.
    """
    if is_disabled():
        return
    with HostGuard("the OTLP exporter"):
        tracing.set_up()
    is_quiet = bool(os.environ.get(QUIET_VARIABLE))
    if not is_quiet:
        listeners.append(console.show)
        review_listeners.append(console.show_review)
    with Guard("starting"):
        summary.print_at_exit(quiet=is_quiet)
    when_a_framework_is_imported(partial(_set_up_metrics, export_variables.current()))
    on_first_use.append(sigterm.catch)
    RunnerupInstrumentor().instrument(skip_dep_check=True)


def _set_up_metrics(variables: dict[str, str]) -> None:
    with HostGuard("the meter provider"), export_variables.put_back(variables):
        FallbackProviders.meter_provider = metrics.provider()
