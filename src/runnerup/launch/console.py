"""Shows each decision on standard error, in a few lines."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from runnerup.formats.fields import printable
from runnerup.selection import Outcome, option_name
from runnerup.telemetry.record import Record, called_in

_OPTIONS_SHOWN = 3
_BAR_WIDTH = 20
_NAME_WIDTH = 64
_BOLD, _DIM, _GREEN, _YELLOW, _RED = "1", "2", "32", "33", "31"
_STREAM_IS_GONE = (OSError, ValueError, AttributeError)  # The host may have closed or unset it.


def show(record: Record) -> None:
    with suppress(*_STREAM_IS_GONE):
        colour = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
        unicode = "utf" in (sys.stderr.encoding or "").lower()
        write(render(record, colour=colour, unicode=unicode))


def write(text: str) -> None:
    stream = sys.stderr
    with suppress(*_STREAM_IS_GONE):
        is_original = stream is sys.__stderr__
        if is_original and (raw := getattr(stream.buffer, "raw", None)):
            # Text that a full disk or a broken pipe left in the buffer would make the exit fail.
            raw.write(text.encode(stream.encoding, "replace"))
        else:
            stream.write(text)
            stream.flush()


def render(record: Record, *, colour: bool, unicode: bool) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if colour else text

    decision = record.decision
    outcome = record.outcome.value
    if record.outcome is Outcome.BLOCKED:
        outcome = f"left alone, gate {outcome} ({record.plan.blocked_by})"
    elif record.first_reply:
        outcome += f", was {_listed(called_in(record.first_reply))}"
    facts = [f"step {record.plan.step.index}"]
    if decision:
        facts.append(f"confidence {decision.confidence:.2f}")
    called = _listed(record.called or ["?"])
    facts.append(paint(f"called {called}", _YELLOW if record.agreed is False else _GREEN))
    facts.append(paint(f"{outcome}: {record.error}", _RED) if record.error else outcome)
    lines = [f"{paint('runnerup', _BOLD)}  {'  '.join(facts)}"]
    if decision:
        full, empty = "█░" if unicode else "#."
        for option, probability in list(decision.probabilities.items())[:_OPTIONS_SHOWN]:
            filled = round(probability * _BAR_WIDTH)
            bar = full * filled + paint(empty * (_BAR_WIDTH - filled), _DIM)
            lines.append(f"  {bar} {probability:.2f}  {_shown(option_name(option))}")
    return "\n".join(lines) + "\n"


def _listed(names: list[str]) -> str:
    return ", ".join(map(_shown, names))


def _shown(name: str) -> str:
    """A chat model writes the called names, so they may hold a terminal's escape codes."""
    return printable(name[:_NAME_WIDTH])
