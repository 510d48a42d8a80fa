"""The cases, the arms, and the order in which they are run."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from runnerup.formats.fields import encodable
from runnerup.records.experiment_results import Task
from runnerup.records.labels.expected import names_in
from runnerup.records.labels.reading import Label
from runnerup.selection import UsageError
from runnerup.support.words import clip, suggest
from runnerup.trials.runner.modes import BASELINE, MODES

DEFAULT_ARMS = (BASELINE, "force", "gate")


@dataclass(frozen=True, slots=True)
class Case:
    label: Label
    copy: int

    def task(self, arm: str, repeat: int) -> Task:
        # As the results file spells a lone surrogate, or the saved run would not be found again.
        return Task(encodable(self.label.message), self.copy, arm, repeat)


def cases_of(labels: Iterable[Label]) -> list[Case]:
    cases = []
    copies: Counter[str] = Counter()
    first_labels: dict[str, Label] = {}
    for label in labels:
        first = first_labels.setdefault(label.message, label) if label.expected else label
        if set(names_in(first.expected.casefold())) != set(names_in(label.expected.casefold())):
            raise UsageError(
                f"{label.place} says {label.expected} where {first.place} says {first.expected} "
                "for the same message; keep one"
            )
        cases.append(Case(label, copies[label.message]))
        copies[label.message] += 1
    return cases


def arms_named(text: str) -> tuple[str, ...]:
    """In the tables' order. The others are measured against the baseline, so it always runs."""
    names = text.casefold().replace(",", " ").split()
    for name in names:
        if name not in MODES:
            raise UsageError(f"--arms: no arm is named {clip(name, 40)!r}; {suggest(name, MODES)}")
    if not set(names) - {BASELINE}:
        raise UsageError("--arms needs an arm to compare with the baseline: force, gate or verify")
    return tuple(arm for arm in MODES if arm == BASELINE or arm in names)


def schedule(cases: Sequence[Case], repeats: int, arms: Sequence[str] = DEFAULT_ARMS) -> list[Task]:
    """A message's arms run back to back in a random order, so that drift favours none."""
    shuffler = random.Random(0)
    return [
        case.task(arm, repeat)
        for repeat in range(repeats)
        for case in cases
        for arm in shuffler.sample(arms, len(arms))
    ]
