"""Shows each decision on standard error, in one line. A confident disagreement gets bars."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from runnerup.formats.fields import printable
from runnerup.models.local.familiarity import familiarity_with
from runnerup.rules.plan import is_trusted
from runnerup.selection import Outcome, Point, option_name
from runnerup.telemetry.record import Record, called_in
from runnerup.telemetry.review_record import ReviewRecord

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


def show_review(record: ReviewRecord) -> None:
    """Without the reason, which may quote the conversation."""
    facts = [f"review of {_shown(record.plan.write.call.name)}"]
    if record.review:
        facts.append(f"doubt {record.review.doubt:.2f}")
    facts.append(f"{record.outcome}: {record.error}" if record.error else record.outcome)
    write(f"runnerup  {'  '.join(facts)}\n")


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


def is_confident_disagreement(record: Record) -> bool:
    """With the chat model's own choice, on a kind of step that the decision model knows."""
    decision, plan = record.decision, record.plan
    own_reply = record.first_reply or record.reply
    return bool(
        decision
        and own_reply
        and not record.is_shortlist
        and option_name(decision.choice) not in called_in(own_reply)
        and decision.confidence >= plan.settings.threshold
        and is_trusted(plan.step, familiarity_with(plan.settings.model, plan.step).trust)
    )


def render(record: Record, *, colour: bool, unicode: bool) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if colour else text

    decision = record.decision
    outcome = record.outcome.value
    if record.outcome is Outcome.BLOCKED:
        outcome = f"left alone, gate {outcome} ({record.plan.blocked_by})"
    elif record.first_reply:
        outcome += f", was {_listed(called_in(record.first_reply))}"
    point = record.plan.place.point
    facts = [f"step {record.plan.step.index}" if point == Point.TOOL else point]
    if decision:
        facts.append(f"picked {_shown(option_name(decision.choice))} ({decision.confidence:.2f})")
    disagrees = is_confident_disagreement(record)
    style = _YELLOW if disagrees else _GREEN if record.agreed else _DIM
    verb = "kept" if record.is_shortlist else "called"
    facts.append(paint(f"{verb} {_listed(record.called or ['?'])}", style))
    facts.append(paint(f"{outcome}: {record.error}", _RED) if record.error else outcome)
    lines = [f"{paint('runnerup', _BOLD)}  {'  '.join(facts)}"]
    if decision and disagrees:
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
