"""Fits a head to one agent, and tests it on conversations that it did not learn from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runnerup.models.local.fitted import UNKNOWN, Head
from runnerup.models.local.fitted_file import FittedFile
from runnerup.models.local.model import LocalModel
from runnerup.models.local.reader import Reading
from runnerup.models.local.session import Array
from runnerup.selection import Decision, UsageError, option_name
from runnerup.support.frontend import Advance, no_progress
from runnerup.support.hashing import short_hash
from runnerup.support.words import count_of
from runnerup.teaching.fitting.examples import FEWEST_CONVERSATIONS, Example, tests_among
from runnerup.teaching.fitting.regression import Marks, TrainingExample, learn
from runnerup.teaching.fitting.withdrawals import reworded

FOLDS = 5
_SHARPNESS = np.geomspace(0.2, 1.5, 24)
_SHARPNESS_IF_INVENTED = _SHARPNESS[_SHARPNESS <= 0.7]
"""Real requests bear no more than this, however well it does on a teacher's own examples."""
_READING_SHARE = 4  # Of the progress bar, against one for the regressions.

_Scored = tuple[Array, Marks]
"""The scores of a held-out step's options, and which are right."""


@dataclass(frozen=True, slots=True)
class Fit:
    file: FittedFile
    before: list[Decision]
    """The unfitted model's, one for each example."""
    after: list[Decision]
    """Each from a model that saw neither that conversation nor the same messages elsewhere."""


def work_of(examples: Sequence[Example]) -> int:
    """The total that `advance` will reach."""
    return _READING_SHARE * len(examples) + (FOLDS + 1) * _stride(examples)


def _stride(examples: Sequence[Example]) -> int:
    return len(examples) // FOLDS + 1


def fit(
    examples: Sequence[Example],
    model: LocalModel,
    *,
    labelled: bool,
    advance: Advance = no_progress,
) -> Fit:
    _require_enough(examples)
    readings = []
    for reading in model.reader.read([each.step for each in examples]):
        readings.append(reading)
        advance(_READING_SHARE)
    before = [model.decide_on(e.step, r) for e, r in zip(examples, readings, strict=True)]
    samples = {n: _sample(e, readings[n], model) for n, e in enumerate(examples) if e.expected}
    variants = _reworded_samples(examples, model)

    # Agreements are not reported, but they are most of the traffic that it must be calibrated for.
    tests = {*tests_among(examples), *(n for n in samples if examples[n].origin == "agreement")}
    is_invented = any(examples[number].is_invented for number in tests)
    factors = _SHARPNESS_IF_INVENTED if is_invented else _SHARPNESS
    folds, texts = _folds(examples), list(map(_text_key, examples))
    learned, scored = {}, {}
    for fold, held_out in enumerate(folds):
        tested = {texts[number] for number in held_out}
        if rest := [sample for number, sample in samples.items() if texts[number] not in tested]:
            their_variants = [sample for number, sample in variants if texts[number] not in tested]
            learned[fold] = learn(rest, their_variants, model, labelled=labelled)
            scored[fold] = _scores(
                learned[fold].head(), [samples[n] for n in held_out if n in tests]
            )
        advance(_stride(examples))

    after = list(before)
    for fold, weights in learned.items():
        others = [each for other, found in scored.items() if other != fold for each in found]
        fitted = model.with_file(weights.head(_sharpness(others, factors)).file)
        for number in folds[fold]:
            after[number] = fitted.decide_on(examples[number].step, readings[number])

    sharpness = _sharpness([each for found in scored.values() for each in found], factors)
    whole = learn([*samples.values()], [each for _, each in variants], model, labelled=labelled)
    advance(_stride(examples))
    return Fit(whole.head(sharpness).file, before, after)


def _sample(example: Example, reading: Reading, model: LocalModel) -> TrainingExample:
    step = example.step
    right = np.array([option_name(option) in example.right for option in step.options])
    return TrainingExample(step, reading, model.unfitted_probabilities(step, reading), right)


def _reworded_samples(
    examples: Sequence[Example], model: LocalModel
) -> list[tuple[int, TrainingExample]]:
    made = list(reworded(examples))
    pairs = zip(made, model.reader.read([example.step for _, example in made]), strict=True)
    return [(number, _sample(example, reading, model)) for (number, example), reading in pairs]


def _require_enough(examples: Sequence[Example]) -> None:
    usable = [example for example in examples if example.expected]
    conversations = len({example.conversation for example in usable})
    if conversations < FEWEST_CONVERSATIONS:
        raise UsageError(
            f"only {count_of(conversations, 'conversation')} to learn from; fitting needs "
            f"{FEWEST_CONVERSATIONS} or more, and does well from about 100 labelled steps"
        )
    if len(answers := {example.expected for example in usable}) == 1:
        raise UsageError(f"every step's answer is {answers.pop()}; label some with other answers")


def _folds(examples: Sequence[Example]) -> list[list[int]]:
    """Whole conversations, dealt so that each fold has about as many steps to learn from."""
    sizes = Counter(example.conversation for example in examples if example.expected)
    loads, fold_of = [0] * FOLDS, {}
    for turn, conversation in enumerate(sorted({e.conversation for e in examples}, key=short_hash)):
        fold = loads.index(min(loads)) if sizes[conversation] else turn % FOLDS
        fold_of[conversation] = fold
        loads[fold] += sizes[conversation]
    return [
        [number for number, example in enumerate(examples) if fold_of[example.conversation] == fold]
        for fold in range(FOLDS)
    ]


def _text_key(example: Example) -> int:
    """Equal for steps that repeat what the user and the assistant said."""
    said = (m.content for m in example.step.messages if m.role in ("user", "assistant"))
    return hash(tuple(" ".join(text.casefold().split()) for text in said))


def _scores(head: Head, samples: Sequence[TrainingExample]) -> list[_Scored]:
    scored = []
    for sample in samples:
        columns = head.columns_of(sample.step)
        right = sample.right[columns != UNKNOWN]
        if right.any() and sample.reading.conversation.phase in head.file.phases:
            scores = head.scores(sample.step, sample.reading, sample.unfitted, columns)
            scored.append((scores, right))
    return scored


def _sharpness(scored: Sequence[_Scored], factors: Array) -> float:
    """The factor on the scores that makes held-out answers likeliest."""
    # As if one answer in so many were wrong, so that a lucky run does not look like certainty.
    doubt = 1 / (len(scored) + 2)
    losses = np.zeros(len(factors))
    for scores, right in scored:
        scaled = np.outer(factors, scores - scores.max())
        logs = scaled - np.log(np.exp(scaled).sum(axis=1, keepdims=True))
        losses -= (1 - doubt) * np.logaddexp.reduce(logs[:, right], axis=1)
        losses -= doubt * logs.mean(axis=1)
    return float(factors[losses.argmin()])
