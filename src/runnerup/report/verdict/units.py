"""Which decisions can say whether forcing helps: those on which the ruling would enforce."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from runnerup.records.traces.rows import Row, shuffle_key
from runnerup.records.traces.runs import runs_of
from runnerup.rules.ruling import Grounds, rule_on
from runnerup.selection import Blocker, Outcome
from runnerup.settings import Settings

LOWEST_THRESHOLD = 0.5
NO_DECISION, NO_CALL, REPEAT, FITTED_ON = "no_decision", "call_unknown", "repeat", "fitted_on"


@dataclass(frozen=True, slots=True)
class Units:
    rows: list[Row]
    """One per conversation and message, chosen without looking at any label."""
    left_out: Counter[str]
    to_label: list[Row]
    """The disagreements that count, shuffled so that the first few are a random sample."""
    forcible: bool = True
    """If not, no call could be forced, and the rows are those that verify mode could ask again."""
    gating_modes: frozenset[str] = frozenset()
    """The modes that forced some pick. Verify mode does where it cannot redo a call."""
    withheld: list[Row] = field(default_factory=list)
    """The disagreements that would count if the tool picked, which writes, were allowed."""

    @property
    def representative(self) -> list[Row]:
        """While the gate is on, the chat model's own choice shows only where confidence was low.

        Those decisions are no fair sample of traffic, so they are left out of this one.
        """
        if not self.left_out[Outcome.FORCED]:
            return self.rows
        fair = {"verify"} - self.gating_modes
        return [row for row in self.rows if row.outcome == Outcome.OBSERVED or row.mode in fair]


def choose_units(rows: Sequence[Row], settings: Settings) -> Units:
    units = _choose_units(rows, settings, forcible=True)
    if units.left_out[Blocker.UNSUPPORTED] and not (units.rows or units.left_out[Outcome.FORCED]):
        unforcible = _choose_units(rows, settings, forcible=False)
        return unforcible if unforcible.rows or unforcible.withheld else units
    return units


def _choose_units(rows: Sequence[Row], settings: Settings, *, forcible: bool) -> Units:
    at_any_threshold = replace(settings, mode="gate", threshold=0.0)
    allowing_writes = replace(at_any_threshold, allow_force=("*",))
    overlooked = (None,) if forcible else (None, Blocker.UNSUPPORTED.value)
    called_before = _calls_earlier_in_the_run(rows, overlooked)

    def why_left_out(row: Row, assumed: Settings) -> str | None:
        if row.choice is None:
            return NO_DECISION
        blocker = None if row.blocked_by in overlooked else row.blocked_by
        was_spent = row.outcome == Outcome.ALREADY_CALLED
        spent = (row.choice,) if was_spent else called_before.get(row, ())
        grounds = Grounds(assumed, blocker, row.writes, spent, offered=row.offered)
        outcome = rule_on(grounds, row.choice, row.confidence)
        if outcome is not Outcome.FORCED:
            return blocker or (Blocker.UNSUPPORTED if outcome is Outcome.BLOCKED else outcome).value
        if not row.has_own_pick:
            return Outcome.FORCED.value if row.outcome == Outcome.FORCED else NO_CALL
        return FITTED_ON if row.is_fitted_on else None

    left_out: Counter[str] = Counter()
    counted, withheld = [], []
    for row in rows:
        if (cause := why_left_out(row, at_any_threshold)) is None:
            counted.append(row)
            continue
        left_out[cause] += 1
        if cause == Outcome.WRITES and not why_left_out(row, allowing_writes):
            withheld.append(row)
    chosen = _one_per_unit(counted)
    if repeats := len(counted) - len(chosen):
        left_out[REPEAT] = repeats
    forced = (row for row in rows if row.outcome == Outcome.FORCED)
    modes = frozenset(row.mode for row in forced) if left_out[Outcome.FORCED] else frozenset()
    return Units(chosen, left_out, _contested(chosen), forcible, modes, _contested(withheld))


def _one_per_unit(rows: Iterable[Row]) -> list[Row]:
    by_conversation: dict[object, Row] = {}
    for row in rows:
        _draw(by_conversation, row.conversation, row)
    by_message: dict[object, Row] = {}
    for row in by_conversation.values():
        _draw(by_message, row if row.message_key is None else row.message_key, row)
    return list(by_message.values())


def _draw(chosen: dict[object, Row], unit: object, row: Row) -> None:
    holder = chosen.setdefault(unit, row)
    if holder is not row and shuffle_key(row) < shuffle_key(holder):
        chosen[unit] = row


def _contested(rows: Iterable[Row]) -> list[Row]:
    found = (row for row in rows if row.confidence >= LOWEST_THRESHOLD and not row.agreed)
    return sorted(found, key=lambda row: shuffle_key(row, "label"))


def _calls_earlier_in_the_run(
    rows: Sequence[Row], overlooked: Container[str | None]
) -> Mapping[Row, set[str]]:
    """A span that only observed does not record them, so they are worked out from its run."""
    affected = {row.conversation for row in rows if row.step and row.blocked_by in overlooked}
    return {
        row: {tool for earlier in run[:position] for tool in earlier.called}
        for run in runs_of(row for row in rows if row.conversation in affected)
        for position, row in enumerate(run)
        if position
    }
