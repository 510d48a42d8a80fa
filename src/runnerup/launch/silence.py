"""Says why, if a program ends with no decision.

The outermost Python process speaks for those below it, which tell it of a decision by making an
empty file.
"""

from __future__ import annotations

import atexit
import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

from runnerup.frameworks import ADAPTERS
from runnerup.launch import console
from runnerup.launch.unseen import UNSEEN
from runnerup.runtime import engine
from runnerup.runtime.intercept import sigterm
from runnerup.runtime.recording.recorder import on_first_use, recorder
from runnerup.support.diagnostics import Guard

_LAUNCHED = "_RUNNERUP_LAUNCHED_PID"
_OUTERMOST = "_RUNNERUP_OUTERMOST_PID"
_MARKER = "_RUNNERUP_MARKER"
_SKIPS = {
    "fixed_choice": "Its chat calls left no choice: they offered no tools, or fixed the tool.",
    "sample_rate": "RUNNERUP_SAMPLE_RATE left its conversations out.",
    "unsampled_trace": "The trace sampler dropped its traces; check OTEL_TRACES_SAMPLER.",
    "overloaded": "No thread could be started to record one.",
}


def variables_for_the_program() -> dict[str, str]:
    import tempfile

    with suppress(OSError):  # No folder is writable.
        marker = Path(tempfile.gettempdir(), f"runnerup-{secrets.token_hex(8)}")
        return {_LAUNCHED: str(os.getpid()), _OUTERMOST: "", _MARKER: str(marker)}
    return {_LAUNCHED: str(os.getpid()), _OUTERMOST: "", _MARKER: ""}


def watch() -> None:
    if not os.environ.get(_OUTERMOST):
        os.environ[_OUTERMOST] = str(os.getpid())
    outermost = os.environ[_OUTERMOST]
    is_launched = os.environ.get(_LAUNCHED) == outermost
    # Several scripts that one shell starts are each outermost.
    marker = os.environ.get(_MARKER) and Path(f"{os.environ[_MARKER]}-{outermost}")

    def note_a_decision() -> None:
        if marker and str(os.getpid()) != outermost:
            with suppress(OSError):
                marker.touch(0o600, exist_ok=False)

    def explain() -> None:
        with Guard("explaining why there was no decision"):
            if str(os.getpid()) != outermost or (marker and _take(marker)) or recorder.is_used:
                return
            if reason := _likely_reason(is_launched):
                console.write(f"runnerup: the program ended with no decision. {reason}\n")

    on_first_use.append(note_a_decision)
    sigterm.before_dying.append(explain)
    atexit.register(explain)


def _take(marker: Path) -> bool:
    try:
        marker.unlink()
    except OSError:
        return False
    return True


def _likely_reason(is_launched: bool) -> str | None:
    active = engine.active
    if active is None or active.settings.mode == "off":
        return None
    if unseen := next((each for each in UNSEEN if each.module in sys.modules), None):
        return unseen.explanation
    if skip := active.emitter.metrics.last_skip:
        return _SKIPS[skip]
    imported = [a for a in ADAPTERS if any(point.module in sys.modules for point in a.points)]
    if imported:
        used = ", ".join(dict.fromkeys(adapter.distribution for adapter in imported))
        return f"No chat call through {used} offered tools. See `runnerup doctor`."
    if is_launched:  # Else it is likely a helper script, which has nothing to do with agents.
        return "Its main process imported no supported framework or SDK. See `runnerup doctor`."
    return None
