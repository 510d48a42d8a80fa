"""Accuracy and calibration, which need labels on a random sample and not on disagreements alone."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from runnerup.records.grades import code_check
from runnerup.records.labels.expected import Expected
from runnerup.records.traces.rows import Row
from runnerup.report.stats import BANDS, band_of, calibration_error
from runnerup.report.verdict.units import Units
from runnerup.support.words import share_of

_FEWEST_AGREEMENTS = 10
_CUTS = tuple(step / 20 for step in range(20))


@dataclass(frozen=True, slots=True)
class Sample:
    """Labelled decisions, each weighted by how many decisions of its kind it stands for."""

    weights: dict[Row, float]
    expected: Mapping[str, Expected]

    def mean(self, rows: Iterable[Row], value: Callable[[Row], float]) -> float | None:
        weighted = [(self.weights[row], value(row)) for row in rows]
        return share_of(sum(w * v for w, v in weighted), sum(w for w, _ in weighted))

    def picked_right(self, row: Row) -> bool:
        return row.choice in self.expected[row.span_id]

    def called_right(self, row: Row) -> bool:
        return bool(code_check(row.called, self.expected[row.span_id]))


@dataclass(frozen=True, slots=True)
class Failures:
    low: float
    high: float
    labelled: int
    pick_wrong: float | None
    call_wrong: float | None


@dataclass(frozen=True, slots=True)
class Coverage:
    """The decisions at `threshold` or above."""

    threshold: float
    labelled: int
    coverage: float | None
    pick_right: float | None
    call_right: float | None


@dataclass(frozen=True, slots=True)
class Bin:
    labelled: int
    weight: float
    probability: float
    pick_right: float


@dataclass(frozen=True, slots=True)
class Accuracy:
    labelled: int
    pick_right: float | None
    """The decision model's pick."""
    call_right: float | None
    """The first tool really called."""
    failure_by_band: list[Failures]
    coverage: list[Coverage]
    calibration: list[Bin]
    calibration_error: float


def sample_of(rows: Sequence[Row], expected: Mapping[str, Expected], units: Units) -> Sample | None:
    """`None` unless the labels cover agreements too.

    Agreements, the disagreements that the verdict asks for and the other disagreements are
    labelled at very different rates, so each kind is weighted back to its true share.
    """
    if not expected:
        return None
    known = [row for row in rows if row.agreed is not None]
    labelled = [row for row in known if row.span_id in expected]
    if not any(row.step for row in labelled):
        known = [row for row in known if not row.step]
    asked = set(units.to_label)

    def kind(row: Row) -> str:
        return "agreed" if row.agreed else "asked" if row in asked else "other"

    in_all, in_sample = Counter(map(kind, known)), Counter(map(kind, labelled))
    if in_sample["agreed"] < max(min(in_all["agreed"], _FEWEST_AGREEMENTS), 1):
        return None
    # A kind that a random sample of this size would seldom miss must not be missing.
    rate = in_sample["agreed"] / in_all["agreed"]
    if any(not in_sample[name] and count * rate >= 3 for name, count in in_all.items()):
        return None
    return Sample({row: in_all[kind(row)] / in_sample[kind(row)] for row in labelled}, expected)


def measure(sample: Sample) -> Accuracy:
    rows = list(sample.weights)
    return Accuracy(
        labelled=len(rows),
        pick_right=sample.mean(rows, sample.picked_right),
        call_right=sample.mean(rows, sample.called_right),
        failure_by_band=[
            Failures(
                band / BANDS,
                (band + 1) / BANDS,
                len(inside),
                sample.mean(inside, lambda row: not sample.picked_right(row)),
                sample.mean(inside, lambda row: not sample.called_right(row)),
            )
            for band, inside in _banded(rows, lambda row: row.confidence)
        ],
        coverage=_coverage(sample),
        calibration=_calibration(sample),
        calibration_error=calibration_error(
            (_top(row), sample.picked_right(row), sample.weights[row]) for row in rows
        ),
    )


def _banded(rows: Iterable[Row], share: Callable[[Row], float]) -> list[tuple[int, list[Row]]]:
    bands = defaultdict(list)
    for row in rows:
        bands[band_of(share(row))].append(row)
    return sorted(bands.items())


def _coverage(sample: Sample) -> list[Coverage]:
    ranked = sorted(sample.weights, key=lambda row: row.confidence)
    whole = sum(sample.weights.values())
    labelled, weight, picks, calls = 0, 0.0, 0.0, 0.0
    points = []
    for cut in reversed(_CUTS):
        while ranked and ranked[-1].confidence >= cut:
            row = ranked.pop()
            labelled += 1
            weight += sample.weights[row]
            picks += sample.weights[row] * sample.picked_right(row)
            calls += sample.weights[row] * sample.called_right(row)
        if labelled:
            points.append(Coverage(cut, labelled, weight / whole, picks / weight, calls / weight))
    return points[::-1]


def _top(row: Row) -> float:
    return row.probabilities[0] if row.probabilities else row.confidence


def _calibration(sample: Sample) -> list[Bin]:
    whole = sum(sample.weights.values())
    return [
        Bin(
            len(inside),
            sum(sample.weights[row] for row in inside) / whole,
            sample.mean(inside, _top) or 0.0,
            sample.mean(inside, sample.picked_right) or 0.0,
        )
        for _, inside in _banded(sample.weights, _top)
    ]
