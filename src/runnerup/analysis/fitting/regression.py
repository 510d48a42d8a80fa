"""Learns a head's weights: a penalised logistic regression over each step's own options."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runnerup.analysis.fitting.descent import minimize
from runnerup.models.local.encoder import Vector
from runnerup.models.local.features import Reading
from runnerup.models.local.fitted import (
    SHARED_SHAPE,
    UNKNOWN,
    Columns,
    Head,
    option_inputs,
    phase_of,
    situation,
)
from runnerup.models.local.fitted_file import FittedFile, fingerprint
from runnerup.models.local.words import Array
from runnerup.selection import Step

_MOST_TOOLS, _MOST_WORDINGS = 256, 32
_FEWEST_IN_PHASE, _FEWEST_IN_OTHER_LANGUAGES, _NOTABLE_SHARE = 10, 20, 0.25
_FEWEST_FALSE_PICKS, _FALSE_PICK_SHARE = 3, 0.01
_OWN_PENALTY, _SHARED_PENALTY = 0.05, 3.0
_PRIOR_TRUST = 0.3  # The weight of the unfitted score, before any label.
_SHARED_SCALE = 0.2  # Shared inputs are larger, and descent is quicker where all are alike.
_ITERATIONS, _TOLERANCE = 60, 1e-4


@dataclass(frozen=True, slots=True)
class TrainingExample:
    step: Step
    reading: Reading
    unfitted: Array
    answer: int
    """The position of the right one among the step's options."""


@dataclass(frozen=True, slots=True)
class Weights:
    blank: FittedFile
    shared: Array
    own: Array

    def head(self, sharpness: float = 1.0) -> Head:
        return Head.of(self.blank, self.shared * sharpness, self.own * sharpness)


def learn(samples: Sequence[TrainingExample], *, labelled: bool) -> Weights:
    blank = _blank_file(samples, labelled)
    layout = Head.of(blank)
    situations, inputs, columns, right = [], [], [], []
    for sample in samples:
        found = layout.columns_of(sample.step.tools, sample.step.tool_required)
        if found[sample.answer] == UNKNOWN:
            continue
        known = found != UNKNOWN
        by_phase = np.zeros((known.sum(), *SHARED_SHAPE), np.float32)
        by_phase[:, phase_of(sample.reading)] = option_inputs(sample.reading, sample.unfitted)[
            known
        ]
        situations.append(situation(sample.reading, layout.columns))
        inputs.append(by_phase.reshape(len(by_phase), -1))
        columns.append(found[known])
        right.append(np.flatnonzero(known) == sample.answer)
    sizes = np.array([len(each) for each in columns])
    shared, own = _regress(
        np.stack(situations),
        np.concatenate(inputs),
        np.concatenate(columns),
        np.concatenate(right),
        sizes,
        len(layout.columns) + 1,
    )
    return Weights(blank, shared, own)


def _blank_file(samples: Sequence[TrainingExample], labelled: bool) -> FittedFile:
    """A tool that was never the answer keeps its unfitted score, unless that often misleads."""
    answers = Counter(sample.step.options[sample.answer] for sample in samples)
    picks = Counter(sample.step.options[sample.unfitted.argmax()] for sample in samples)
    often = max(_FEWEST_FALSE_PICKS, _FALSE_PICK_SHARE * len(samples))
    answers.update(name for name, count in picks.items() if count >= often)
    del answers[None]
    learned = {name for name, _ in answers.most_common(_MOST_TOOLS)}
    wordings: dict[str, Counter[str]] = defaultdict(Counter)
    for tool in (tool for sample in samples for tool in sample.step.tools if tool.name in learned):
        wordings[tool.name][fingerprint(tool.description)] += 1
    phases = Counter(sample.reading.phase for sample in samples)
    foreign = sum(sample.reading.is_foreign for sample in samples)
    notable = _NOTABLE_SHARE * len(samples)
    return FittedFile(
        labelled=labelled,
        tools={
            name: [wording for wording, _ in wordings[name].most_common(_MOST_WORDINGS)]
            for name in sorted(wordings)
        },
        phases=sorted(p for p, count in phases.items() if count >= min(_FEWEST_IN_PHASE, notable)),
        other_languages=foreign >= _FEWEST_IN_OTHER_LANGUAGES,
        weights=b"",
    )


def _regress(
    situations: Vector, inputs: Vector, columns: Columns, right: Array, sizes: Columns, width: int
) -> tuple[Array, Array]:
    """`situations` and `sizes` have a row a step; the rest a row for each option of each step."""
    starts, steps = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    live = situations.any(axis=0)
    seen = situations[:, live]
    prior = np.zeros(SHARED_SHAPE)
    prior[:, 0] = _PRIOR_TRUST

    def unpack(point: Array) -> tuple[Array, Array]:
        return point[: prior.size] * _SHARED_SCALE, point[prior.size :].reshape(-1, width)

    def loss(point: Array) -> tuple[float, Array]:
        shift, own = unpack(point)
        scores = (inputs @ (prior.ravel() + shift).astype(np.float32)).astype(float)
        scores += (seen @ own.astype(np.float32))[steps, columns]
        scores -= np.maximum.reduceat(scores, starts)[steps]
        scores -= np.log(np.add.reduceat(np.exp(scores), starts))[steps]
        errors = (np.exp(scores) - right).astype(np.float32)
        by_column = np.zeros((len(sizes), width), np.float32)
        by_column[steps, columns] = errors
        penalty = _SHARED_PENALTY * (shift @ shift) + _OWN_PENALTY * (own * own).sum()
        gradient = (
            (errors @ inputs + _SHARED_PENALTY * shift) * _SHARED_SCALE,
            (seen.T @ by_column + _OWN_PENALTY * own).ravel(),
        )
        return float(penalty / 2 - scores @ right), np.concatenate(gradient)

    start = np.zeros(prior.size + seen.shape[1] * width)
    shift, learned = unpack(minimize(loss, start, _ITERATIONS, _TOLERANCE))
    own = np.zeros((situations.shape[1], width))
    own[live] = learned
    return prior + shift.reshape(SHARED_SHAPE), own
