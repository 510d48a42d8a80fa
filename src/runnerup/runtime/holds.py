"""Writes that the application has received, kept until their tools come to run them."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from runnerup.formats.fields import parsed
from runnerup.rules.holding import Standing, held_calls, is_same, objection, rule_on_write
from runnerup.runtime.deciding.decider import Decider
from runnerup.runtime.deciding.pending import Pending
from runnerup.runtime.holder import ToolRun
from runnerup.selection import Review, ReviewOutcome, Step, ToolCall, Write

_MAX_HOLDS = 4096
_MAX_CANDIDATES = 256
_MAX_CHARACTERS = 16_000_000


@dataclass(slots=True, kw_only=True)
class Origin:
    """The reply that some writes came in."""

    history: int
    """A hash of the messages before it."""
    invocation: object
    tools_called: frozenset[str]
    held_in_turn: list[ToolCall]
    """It grows as this reply's own calls are held."""


@dataclass(slots=True, eq=False)
class Hold:
    """One write. Its tool's thread rules on it, and the recorder's reads the ruling."""

    call: ToolCall
    origin: Origin
    threshold: float
    was_held: bool
    review: tuple[Decider[Write, Review], Pending[Write, Review]] | None = None
    """`None` for a write that is not to wait."""
    is_claimed: bool = False
    is_recorded: bool = False
    outcome: ReviewOutcome | None = None
    objection: str | None = None
    is_settled: threading.Event = field(default_factory=threading.Event)
    record_again: Callable[[], None] | None = None
    """For a write that is held only after it was recorded as observed."""

    @property
    def standing(self) -> Standing:
        return Standing(self.was_held, len(self.origin.held_in_turn))

    def let_run(self) -> None:
        self.review = None
        self.is_settled.set()


def seconds_left(pending: Pending[Write, Review]) -> float:
    """Counted from the reply, so that loading and queueing cannot make a tool wait longer."""
    return pending.asked_at + pending.timeout - time.monotonic()


class Holds:
    """Bounded, and shared by every calling thread."""

    def __init__(self) -> None:
        self._by_id: dict[str, list[Hold]] = {}
        """Several may have one id, since some servers number each reply's calls from 0."""
        self._oldest_first: deque[Hold] = deque()
        self._characters = 0
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._by_id)

    def held_in_turn(self, step: Step) -> list[ToolCall]:
        """By the step's messages, or by memory where a framework has trimmed some away."""
        known = [held_calls(step.turn)]
        for call in (call for message in step.turn for call in message.tool_calls):
            latest_first = reversed(self._by_id.get(call.id, ()))
            if hold := next((h for h in latest_first if is_same(h.call, call)), None):
                known.append(hold.origin.held_in_turn)
        return max(known, key=len).copy()

    def add(self, hold: Hold) -> None:
        with self._lock:
            self._by_id[hold.call.id] = [*self._by_id.get(hold.call.id, ()), hold]
            self._oldest_first.append(hold)
            self._characters += len(hold.call.arguments)
            while len(self._oldest_first) > _MAX_HOLDS or self._characters > _MAX_CHARACTERS:
                oldest = self._oldest_first.popleft().call
                self._characters -= len(oldest.arguments)
                if rest := self._by_id.pop(oldest.id)[1:]:
                    self._by_id[oldest.id] = rest

    def exempt(self, run: ToolRun) -> None:
        with self._lock:
            for hold in self._candidates(run):
                if hold.outcome is None and _must_run(hold, run):
                    hold.let_run()

    def claim(self, run: ToolRun, invocation: object) -> Hold | None:
        """The write that this is. One that is run again, as from a checkpoint, keeps its ruling."""
        with self._lock:
            found = self._candidates(run)
            found = [hold for hold in found if hold.origin.invocation == invocation] or found
            due = [hold for hold in found if not (hold.is_claimed or hold.is_recorded)]
            if len({hold.origin.history for hold in due}) > 1:
                for hold in due:  # One conversation must never get the reason given for another.
                    hold.let_run()
            if not found:
                return None
            hold = (due or found)[-1]
            was_paused = hold.origin.invocation != invocation and not hold.is_claimed
            hold.is_claimed = True
            if was_paused or _must_run(hold, run) or not hold.standing.may_be_held:
                hold.let_run()
            return hold

    def _candidates(self, run: ToolRun) -> list[Hold]:
        latest = self._by_id.get(run.call_id, [])[-_MAX_CANDIDATES:]
        return [hold for hold in latest if _is_run_as(hold.call, run)]

    def rule(self, hold: Hold) -> None:
        """The tool has waited for as long as it may."""
        if (review := hold.review) is None:
            return
        reviewer, pending = review
        is_late = pending.answer is None
        if is_late:
            reviewer.expire(pending)
        result = reviewer.answer(pending).result
        with self._lock:
            if hold.review is None:
                return
            if not isinstance(result, Review):
                hold.outcome = ReviewOutcome.TIMEOUT if is_late else None
            else:
                hold.outcome = rule_on_write(hold.standing, result, hold.threshold)
                if hold.outcome is ReviewOutcome.HELD:
                    hold.objection = objection(result.reason)
                    hold.origin.held_in_turn.append(hold.call)
            hold.review = None
            again, hold.record_again = hold.record_again, None
        hold.is_settled.set()
        if again and hold.objection:
            again()

    def outcome_to_record(self, hold: Hold, again: Callable[[], None]) -> ReviewOutcome | None:
        with self._lock:
            hold.is_recorded = True
            if hold.review:
                hold.record_again = again
            return ReviewOutcome.INSISTED if hold.was_held else hold.outcome


def _must_run(hold: Hold, run: ToolRun) -> bool:
    return run.must_run or any(map(run.ends_run, hold.origin.tools_called))


def _is_run_as(call: ToolCall, run: ToolRun) -> bool:
    """A call that a person or a middleware has edited is not the one that was reviewed."""
    written = parsed(call.arguments)
    given = parsed(run.arguments) if isinstance(run.arguments, str) else run.arguments
    if not (isinstance(written, dict) and isinstance(given, dict)):
        return call.name == run.name
    return call.name == run.name and all(given.get(key) == v for key, v in written.items())
