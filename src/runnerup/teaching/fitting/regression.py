"""Learns a head's weights: a penalised logistic regression over each step's own options."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from runnerup.models.local.fitted import UNKNOWN, Columns, Head, option_inputs, situation
from runnerup.models.local.fitted_file import FittedFile, fingerprint, marks_of
from runnerup.models.local.inputs import PHASES
from runnerup.models.local.model import LocalModel
from runnerup.models.local.reader import Reading
from runnerup.models.local.session import Array, Vector
from runnerup.selection import Step
from runnerup.teaching.fitting.descent import minimize

Marks = NDArray[np.bool_]

_MOST_TOOLS, _MOST_WORDINGS = 256, 32
_FEWEST_IN_PHASE, _FEWEST_IN_OTHER_LANGUAGES, _NOTABLE_SHARE = 10, 20, 0.25
_FEWEST_FALSE_PICKS, _FALSE_PICK_SHARE = 3, 0.01
_OWN_PENALTY, _SHARED_PENALTY = 0.02, 3.0
_PRIOR_TRUST = 0.45  # The weight of the unfitted score, before any label.
_SHARED_SCALE = 0.2  # Shared inputs are larger, and descent is quicker where all are alike.
_LOWEST_SCORE = -500  # Keeps the odds of a right answer above zero.
_ITERATIONS, _TOLERANCE = 60, 1e-4


@dataclass(frozen=True, slots=True)
class TrainingExample:
    step: Step
    reading: Reading
    unfitted: Array
    right: Marks
    """Which of the step's options are right. Any one of them will do."""


@dataclass(frozen=True, slots=True)
class Weights:
    blank: Head
    shared: Array
    own: Array

    def head(self, sharpness: float = 1.0) -> Head:
        return Head.of(
            self.blank.file, self.blank.layout, self.shared * sharpness, self.own * sharpness
        )


def learn(
    samples: Sequence[TrainingExample],
    reworded: Sequence[TrainingExample],
    model: LocalModel,
    *,
    labelled: bool,
) -> Weights:
    """`reworded` shape the weights, but are no evidence of what the file has seen."""
    blank = Head.of(_blank_file(samples, model, labelled), model.bundle.layout)
    situations, inputs, columns, right = [], [], [], []
    for sample in (*samples, *reworded):
        found = blank.columns_of(sample.step)
        known = found != UNKNOWN
        if sample.right[known].any():
            situations.append(situation(sample.reading, blank.columns, blank.layout))
            inputs.append(option_inputs(sample.step, sample.reading, sample.unfitted)[known])
            columns.append(found[known])
            right.append(sample.right[known])
    sizes = np.array([len(each) for each in columns])
    shared, own = _regress(
        np.stack(situations),
        np.concatenate(inputs),
        np.concatenate(columns),
        np.concatenate(right),
        sizes,
        len(blank.columns) + 1,
    )
    return Weights(blank, shared, own)


def _blank_file(
    samples: Sequence[TrainingExample], model: LocalModel, labelled: bool
) -> FittedFile:
    """A tool that was never the answer keeps its unfitted score, unless that often misleads."""
    answers = Counter(name for each in samples for name in compress(each.step.options, each.right))
    picks = Counter(sample.step.options[sample.unfitted.argmax()] for sample in samples)
    often = max(_FEWEST_FALSE_PICKS, _FALSE_PICK_SHARE * len(samples))
    answers.update(name for name, count in picks.items() if count >= often)
    del answers[None]
    learned = {name for name, _ in answers.most_common(_MOST_TOOLS)}
    wordings: dict[str, Counter[str]] = defaultdict(Counter)
    for tool in (tool for sample in samples for tool in sample.step.tools if tool.name in learned):
        wordings[tool.name][fingerprint(tool.description)] += 1
    phases = Counter(sample.reading.conversation.phase for sample in samples)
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
        encoder=model.bundle.encoder,
        method=model.bundle.method,
        unlearned=sorted({tool.name for each in samples for tool in each.step.tools} - learned),
        marks=marks_of([sample.step for sample in samples]),
    )


def _regress(
    situations: Vector, inputs: Vector, columns: Columns, right: Marks, sizes: Columns, width: int
) -> tuple[Array, Array]:
    """`situations` and `sizes` have a row a step; the rest a row for each option of each step."""
    starts, steps = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    live = situations.any(axis=0)
    seen = situations[:, live]
    prior = np.zeros(inputs.shape[1])
    prior[: len(PHASES)] = _PRIOR_TRUST

    def unpack(point: Array) -> tuple[Array, Array]:
        return point[: prior.size] * _SHARED_SCALE, point[prior.size :].reshape(-1, width)

    def loss(point: Array) -> tuple[float, Array]:
        shift, own = unpack(point)
        scores = (inputs @ (prior + shift).astype(np.float32)).astype(float)
        scores += (seen @ own.astype(np.float32))[steps, columns]
        scores -= np.maximum.reduceat(scores, starts)[steps]
        odds = np.exp(np.maximum(scores, _LOWEST_SCORE))
        of_all, of_right = np.add.reduceat(odds, starts), np.add.reduceat(odds * right, starts)
        errors = (odds / of_all[steps] - odds * right / of_right[steps]).astype(np.float32)
        by_column = np.zeros((len(sizes), width), np.float32)
        by_column[steps, columns] = errors
        penalty = _SHARED_PENALTY * (shift @ shift) + _OWN_PENALTY * (own * own).sum()
        gradient = (
            (errors @ inputs + _SHARED_PENALTY * shift) * _SHARED_SCALE,
            (seen.T @ by_column + _OWN_PENALTY * own).ravel(),
        )
        return float(penalty / 2 - np.log(of_right / of_all).sum()), np.concatenate(gradient)

    start = np.zeros(prior.size + seen.shape[1] * width)
    # On a busy machine, BLAS threads spin as they wait for each other, and a fit takes minutes.
    with threadpool_limits(1, "blas"):
        shift, learned = unpack(minimize(loss, start, _ITERATIONS, _TOLERANCE))
    own = np.zeros((situations.shape[1], width))
    own[live] = learned
    return prior + shift, own
