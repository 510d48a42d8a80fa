"""What happened, as far as the decisions tell with no labels at all."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter

from runnerup.records.traces.rows import Row
from runnerup.report.stats import BANDS, band_of, quantile
from runnerup.selection import NO_TOOL, Outcome
from runnerup.support.words import share_of

_LISTED = 10
_EXAMPLES = 3
_ONE_DAY = 86_400
_CLOSE_CALLS_SEARCHED = 500


@dataclass(frozen=True, slots=True)
class Band:
    """The decisions from `low` confidence up to `high`, and how many of them `count`."""

    low: float
    high: float
    decisions: int
    count: int
    share: float | None

    @classmethod
    def all_from(cls, outcomes: Counter[tuple[int, bool]]) -> list[Band]:
        bands = []
        for band in sorted({band for band, _ in outcomes}):
            count = outcomes[band, True]
            total = count + outcomes[band, False]
            bands.append(cls(band / BANDS, (band + 1) / BANDS, total, count, count / total))
        return bands


@dataclass(frozen=True, slots=True)
class Pair:
    choice: str
    called: str
    count: int
    examples: list[Row]


@dataclass(frozen=True, slots=True)
class Setup:
    setup: str
    model: str
    decisions: int
    tools: int
    last_seen: str


@dataclass(frozen=True, slots=True)
class Agreement:
    compared: int
    agreement: float | None

    @classmethod
    def among(cls, free: Iterable[Row]) -> Agreement:
        agreed = Counter(row.agreed for row in free)
        return cls(agreed.total(), share_of(agreed[True], agreed.total()))


@dataclass(frozen=True, slots=True)
class Summary:
    decisions: int
    conversations: int
    first_seen: str
    last_seen: str
    setups: list[Setup]
    mixes_setups: bool
    """For one agent and kind of choice. Different agents are expected to differ."""
    chat_models: dict[str, int]
    outcomes: dict[str, int]
    blocked_by: dict[str, int]
    compared: int
    """Decisions where both models' own picks are known."""
    agreement: float | None
    first_steps: Agreement
    later_steps: Agreement
    """Apart, because most are an easy reply to a tool's result, which flatters the whole."""
    agreement_by_band: list[Band]
    confusion: dict[str, dict[str, int]]
    """Counts by the decision model's pick, then by what the chat model called."""
    confused_pairs: list[Pair]
    closest_calls: list[Row]
    writes: list[str]
    """The tools that were classed as writes."""
    never_picked: list[str]
    never_called: list[str]
    forced: int
    """Forced decisions whose result is known."""
    forces_obeyed: float | None
    seconds: dict[str, float]
    seconds_may_include_loading: bool
    tokens: int


def summarise(rows: Sequence[Row]) -> Summary:
    """Rows are oldest first."""
    decided = [row for row in rows if row.choice]
    free = [row for row in decided if row.has_own_pick]
    obeyed = Counter(row.agreed for row in decided if row.called and not row.has_own_pick)
    agreements = Counter((band_of(row.confidence), bool(row.agreed)) for row in free)
    bands = Band.all_from(agreements)
    confusion: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    picks = Counter(map(attrgetter("choice", "first_called"), free))
    for (choice, called), count in picks.most_common():
        confusion[choice][choice if choice in called else called[0]] += count
    offered = set[str]().union(*{row.offered for row in rows}) - {NO_TOOL}
    menus = {(row.agent, row.point, row.setup) for row in decided or rows if row.setup}
    warm = _once_loaded(decided)
    return Summary(
        decisions=len(rows),
        conversations=len({row.conversation for row in rows}),
        first_seen=_time_of(rows[0]) if rows else "",
        last_seen=_time_of(rows[-1]) if rows else "",
        setups=_setups(rows),
        mixes_setups=len(menus) > len({(agent, point) for agent, point, _ in menus}),
        chat_models=_tally(rows, "chat_model"),
        outcomes=_tally(rows, "outcome"),
        blocked_by=_tally(rows, "blocked_by"),
        compared=len(free),
        agreement=share_of(sum(band.count for band in bands), len(free)),
        first_steps=Agreement.among(row for row in free if not row.step),
        later_steps=Agreement.among(row for row in free if row.step),
        agreement_by_band=bands,
        confusion={choice: dict(calls) for choice, calls in confusion.items()},
        confused_pairs=_confused_pairs(free),
        closest_calls=_closest_calls(decided),
        writes=sorted(set[str]().union(*{row.writes for row in rows})),
        never_picked=sorted(offered - {row.choice for row in decided}),
        never_called=sorted(offered.difference(*{row.called for row in rows})),
        forced=obeyed.total(),
        forces_obeyed=share_of(obeyed[True], obeyed.total()),
        seconds=_latency(warm or decided),
        seconds_may_include_loading=bool(decided) and not warm,
        tokens=sum(row.tokens for row in rows),
    )


def _time_of(row: Row) -> str:
    if row.started < _ONE_DAY:  # Replayed from a conversation that has no times.
        return ""
    return datetime.fromtimestamp(row.started, UTC).isoformat(timespec="seconds")


def _tally(rows: Sequence[Row], name: str) -> dict[str, int]:
    return dict(Counter(filter(None, map(attrgetter(name), rows))).most_common())


def _setups(rows: Sequence[Row]) -> list[Setup]:
    # A decision that failed may not know its model's identity, and so looks like a setup apart.
    decided = [row for row in rows if row.choice] or rows
    latest = {row.setup: row for row in decided}
    return [
        Setup(setup, row.model, count, len(row.offered - {NO_TOOL}), _time_of(row))
        for setup, count in _tally(decided, "setup").items()
        for row in [latest[setup]]
    ]


def _confused_pairs(free: Sequence[Row]) -> list[Pair]:
    by_pair = defaultdict(list)
    for row in free:
        if not row.agreed:
            by_pair[row.choice or "", row.first_called[0]].append(row)
    return [
        Pair(*pair, len(rows), heapq.nlargest(_EXAMPLES, rows, key=attrgetter("confidence")))
        for pair, rows in heapq.nlargest(_LISTED, by_pair.items(), key=lambda item: len(item[1]))
    ]


def _closest_calls(decided: Sequence[Row]) -> list[Row]:
    contested = (row for row in decided if len(row.options) > 1)
    distinct: dict[object, Row] = {}
    for row in heapq.nsmallest(_CLOSE_CALLS_SEARCHED, contested, key=attrgetter("margin")):
        distinct.setdefault(row.message_key or row.conversation, row)
    return list(distinct.values())[:_LISTED]


def _once_loaded(decided: Sequence[Row]) -> list[Row]:
    """0.1.0's spans do not say how long they waited for the model to load. The first ones did."""
    loading = Outcome.LOADING.value
    loaded_at = min((row.started + row.seconds for row in decided), default=0.0)
    return [row for row in decided if row.started >= loaded_at and row.outcome != loading]


def _latency(decided: Sequence[Row]) -> dict[str, float]:
    ordered = sorted(row.seconds for row in decided)
    shares = {"median": 0.5, "p95": 0.95, "p99": 0.99} if ordered else {}
    return {name: quantile(ordered, share) for name, share in shares.items()}
