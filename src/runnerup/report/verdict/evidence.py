"""Which decisions can say whether forcing helps, and what they say at each threshold."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from runnerup.records.labels.expected import Expected, accepts
from runnerup.records.traces.rows import Row, shuffle_key
from runnerup.records.traces.runs import runs_of
from runnerup.report.stats import binomial_cdf, gain_upper_bound
from runnerup.rules.plan import restraint_on
from runnerup.selection import NO_TOOL, Blocker, Outcome
from runnerup.settings import Settings

THRESHOLDS = tuple(round(0.5 + 0.05 * step, 2) for step in range(10))
LEVEL = 0.05 / len(THRESHOLDS)
WORTHWHILE_GAIN = 0.01
_FEWEST_IN_A_SAMPLE = 20
NO_DECISION, NO_CALL, REPEAT = "no_decision", "call_unknown", "repeat"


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

    @property
    def representative(self) -> list[Row]:
        """While the gate is on, the chat model's own choice shows only where confidence was low.

        Those decisions are no fair sample of traffic, so they are left out of this one.
        """
        if not self.left_out[Outcome.FORCED]:
            return self.rows
        fair = {"verify"} - self.gating_modes
        return [row for row in self.rows if row.outcome == Outcome.OBSERVED or row.mode in fair]


@dataclass(frozen=True, slots=True)
class Trial:
    """The paired test at one threshold."""

    threshold: float
    forced: int
    disagreements: int
    labelled: int
    wins: int
    losses: int
    p_value: float
    passes: bool
    gain: float | None
    """Right picks gained for each unit; `None` while no disagreement here is labelled."""
    gain_at_most: float


def choose_units(rows: Sequence[Row], settings: Settings) -> Units:
    units = _choose_units(rows, settings, forcible=True)
    if units.left_out[Blocker.UNSUPPORTED] and not (units.rows or units.left_out[Outcome.FORCED]):
        unforcible = _choose_units(rows, settings, forcible=False)
        return unforcible if unforcible.rows else units
    return units


def _choose_units(rows: Sequence[Row], settings: Settings, *, forcible: bool) -> Units:
    no_obstacle = (None,) if forcible else (None, Blocker.UNSUPPORTED.value)
    gating = replace(settings, mode="gate")
    restraint = cache(lambda choice: restraint_on(None if choice == NO_TOOL else choice, gating))
    repeated_picks = _already_called(rows, no_obstacle)
    left_out: Counter[str] = Counter()
    by_conversation: dict[object, Row] = {}
    for row in rows:
        if row.choice is None:
            left_out[NO_DECISION] += 1
        elif row.blocked_by not in no_obstacle:
            left_out[str(row.blocked_by)] += 1
        elif reason := restraint(row.choice):
            left_out[str(reason)] += 1
        elif row.outcome == Outcome.ALREADY_CALLED or row in repeated_picks:
            left_out[Outcome.ALREADY_CALLED.value] += 1
        elif not row.is_free:
            left_out[Outcome.FORCED.value if row.outcome == Outcome.FORCED else NO_CALL] += 1
        else:
            _draw(by_conversation, row.conversation, row)
    drawn = list(by_conversation.values())
    by_conversation.clear()
    by_message: dict[object, Row] = {}
    for row in drawn:
        _draw(by_message, row if row.message_key is None else row.message_key, row)
    if repeats := len(rows) - left_out.total() - len(by_message):
        left_out[REPEAT] = repeats
    chosen = list(by_message.values())
    disagreements = [row for row in chosen if row.confidence >= THRESHOLDS[0] and not row.agreed]
    disagreements.sort(key=lambda row: shuffle_key(row, "label"))
    forced = (row for row in rows if row.outcome == Outcome.FORCED)
    modes = frozenset(row.mode for row in forced) if left_out[Outcome.FORCED] else frozenset()
    return Units(chosen, left_out, disagreements, forcible, modes)


def _draw(chosen: dict[object, Row], unit: object, row: Row) -> None:
    holder = chosen.setdefault(unit, row)
    if holder is not row and shuffle_key(row) < shuffle_key(holder):
        chosen[unit] = row


def _already_called(rows: Sequence[Row], no_obstacle: Sequence[str | None]) -> set[Row]:
    """An observing gate does not record this restraint, so it is worked out from the run."""
    affected = {row.conversation for row in rows if row.step and row.blocked_by in no_obstacle}
    return {
        row
        for run in runs_of(row for row in rows if row.conversation in affected)
        for position, row in enumerate(run)
        if any(row.choice in earlier.called for earlier in run[:position])
    }


def gain_of(row: Row, expected: Expected) -> int:
    """1 where only the decision model is right, -1 where only the chat model is, or else 0."""
    return (row.choice in expected) - accepts(expected, row.first_called)


def run_trials(units: Units, expected: Mapping[str, Expected]) -> list[Trial]:
    """Every unit counts toward the test, but only representative ones toward the gain's size."""
    trials = _trials(units.rows, units.to_label, expected)
    if len(sample := units.representative) == len(units.rows):
        return trials
    sampled = set(sample)
    sizes = _trials(sample, [row for row in units.to_label if row in sampled], expected)
    return [
        replace(trial, gain=size.gain, gain_at_most=max(trial.gain_at_most, size.gain_at_most))
        for trial, size in zip(trials, sizes, strict=True)
    ]


def _trials(
    rows: list[Row], disagreements: list[Row], expected: Mapping[str, Expected]
) -> list[Trial]:
    count = len(rows)
    confidences = sorted(row.confidence for row in rows)
    contested = sorted(row.confidence for row in disagreements)
    answers = [
        (row.confidence, gain_of(row, expected[row.span_id]))
        for row in disagreements
        if row.span_id in expected
    ]
    trials = []
    for threshold in THRESHOLDS:
        above = len(contested) - bisect_left(contested, threshold)
        labelled = [gain for confidence, gain in answers if confidence >= threshold]
        wins, losses = labelled.count(1), labelled.count(-1)
        # Labels on a share of the disagreements are worth as much as that share of the units.
        worth = count * len(labelled) / above if above else count
        at_most = gain_upper_bound(wins + above - len(labelled), losses, count)  # If the rest won.
        if len(answers) >= _FEWEST_IN_A_SAMPLE:
            at_most = min(at_most, gain_upper_bound(wins, losses, worth))
        p_value = binomial_cdf(losses, wins + losses)
        trials.append(
            Trial(
                threshold=threshold,
                forced=count - bisect_left(confidences, threshold),
                disagreements=above,
                labelled=len(labelled),
                wins=wins,
                losses=losses,
                p_value=p_value,
                passes=p_value <= LEVEL,
                gain=(wins - losses) / worth if worth else None,
                gain_at_most=at_most,
            )
        )
    return trials
