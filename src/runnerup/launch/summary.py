"""The last word on a launched program: what was decided and what to run next, or why nothing."""

from __future__ import annotations

import atexit
import shlex
from collections import Counter
from functools import partial
from pathlib import Path

from wrapt import register_post_import_hook

from runnerup.frameworks import ADAPTERS
from runnerup.launch import console
from runnerup.launch.tally import Tally
from runnerup.launch.unseen import UNSEEN
from runnerup.runtime import engine
from runnerup.runtime.intercept import sigterm
from runnerup.runtime.recording.recorder import on_first_use
from runnerup.selection import Outcome, ReviewOutcome
from runnerup.support.diagnostics import Guard
from runnerup.support.words import count_of
from runnerup.telemetry.emitter import listeners, review_listeners
from runnerup.telemetry.record import Record
from runnerup.telemetry.review_record import ReviewRecord

# The events in the tally. Each imported module's name is one too.
_USED, _LOG = "used", "log "
_DECIDED, _DISAGREED, _ENFORCED, _FAILED = "decided", "disagreed", "enforced", "failed"
_REVIEWED, _DOUBTED, _HELD = "reviewed", "doubted but not held", "held"
_SKIPS = {
    "fixed_choice": "Its chat calls left no choice: they offered no tools, or fixed the tool.",
    "sample_rate": "RUNNERUP_SAMPLE_RATE left its conversations out.",
    "unsampled_trace": "The trace sampler dropped its traces; check OTEL_TRACES_SAMPLER.",
    "overloaded": "No thread could be started to record one.",
}


def print_at_exit(*, quiet: bool) -> None:
    """With `quiet`, only a program that made no decision is spoken of."""
    tally = Tally()

    def note_import(name: str, _: object) -> None:
        tally.add(name)

    covered = {point.module for adapter in ADAPTERS for point in adapter.points}
    for module in covered | {each.module for each in UNSEEN}:
        register_post_import_hook(partial(note_import, module), module)
    on_first_use.append(partial(tally.add, _USED))
    if not quiet:
        logs_seen: set[str] = set()
        listeners.append(partial(_count, tally, logs_seen))
        review_listeners.append(partial(_count_review, tally, logs_seen))
    sigterm.before_dying.append(partial(_print, tally))
    atexit.register(_print, tally)


def _count(tally: Tally, logs_seen: set[str], record: Record) -> None:
    tally.add(_FAILED if record.error else _DECIDED)
    if console.is_confident_disagreement(record):
        tally.add(_DISAGREED)
    if record.outcome in (Outcome.FORCED, Outcome.REDONE):
        tally.add(_ENFORCED)
    _note_log(tally, logs_seen, record.plan.settings.log)


def _count_review(tally: Tally, logs_seen: set[str], record: ReviewRecord) -> None:
    tally.add(_FAILED if record.error else _REVIEWED)
    if record.is_doubted:
        tally.add(_HELD if record.outcome is ReviewOutcome.HELD else _DOUBTED)
    _note_log(tally, logs_seen, record.plan.settings.log)


def _note_log(tally: Tally, logs_seen: set[str], log: str | None) -> None:
    if log and log not in logs_seen:
        logs_seen.add(log)
        tally.add(f"{_LOG}{Path(log).absolute()}")


def _print(tally: Tally) -> None:
    if not tally.is_outermost:
        return
    with Guard("summing up"):
        events = tally.collect()
        if events[_DECIDED] or events[_REVIEWED] or events[_FAILED]:
            console.write(f"runnerup: {_figures(events)}.\nNext: {_next_command(events)}\n")
        elif not events[_USED] and (reason := _why_none(events, tally.is_launched)):
            console.write(f"runnerup: the program ended with no decision. {reason}\n")


def _figures(events: Counter[str]) -> str:
    figures = [
        count_of(events[_DECIDED], "decision"),
        count_of(events[_DISAGREED], "confident disagreement"),
        *([count_of(events[_REVIEWED], "review")] if events[_REVIEWED] else ()),
        *(f"{events[e]:,} {e}" for e in (_HELD, _DOUBTED, _ENFORCED, _FAILED) if events[e]),
    ]
    return ", ".join(figures)


def _next_command(events: Counter[str]) -> str:
    if not (events[_DECIDED] or events[_REVIEWED]):
        return "runnerup doctor"
    logs = [Path(event.removeprefix(_LOG)) for event in events if event.startswith(_LOG)]
    if files := [str(log) for log in logs if log.is_file()]:
        return shlex.join(["runnerup", "report", *files])
    return "run it again with RUNNERUP_LOG=decisions.jsonl, to keep the decisions for a report"


def _why_none(events: Counter[str], is_launched: bool) -> str | None:
    active = engine.active
    if active is None or active.settings.mode == "off":
        return None
    if unseen := next((each for each in UNSEEN if events[each.module]), None):
        return unseen.explanation
    if skip := active.emitter.metrics.last_skip:
        return _SKIPS[skip]
    imported = [a for a in ADAPTERS if any(events[point.module] for point in a.points)]
    if imported:
        used = ", ".join(dict.fromkeys(adapter.distribution for adapter in imported))
        return f"No chat call through {used} offered tools. See `runnerup doctor`."
    if is_launched:  # Else it is likely a helper script, which has nothing to do with agents.
        return "It imported no supported framework or SDK. See `runnerup doctor`."
    return None
