"""Simulate the verdict from a model's labels and a person's spot check.

    python -m benchmarks.spot_check.run [--trials 1000]

A labeller labels every disagreement. The person labels, rightly, what the verdict asks for, and
runs it again until it asks for no more. Where the two models are equally good, any `gate` is false.
"""

import argparse
import random
from statistics import median
from typing import NamedTuple

from runnerup.records.labels.matching import Matched
from runnerup.records.traces.rows import Row
from runnerup.report.verdict.recommendation import recommend
from runnerup.report.verdict.units import choose_units
from runnerup.settings import Settings

PICK, CALL, NEITHER = ("pick",), ("call",), ("neither",)
BOTH_WRONG = 0.1
SETTINGS = Settings()


def siding(share):
    return lambda truth, chance: PICK if chance.random() < share else truth


def noisy(truth, chance):
    return chance.choice([PICK, CALL, NEITHER]) if chance.random() < 0.15 else truth


LABELLERS = {
    "Always right": siding(0),
    "Guesses on 15%": noisy,
    "Sides with the decision model on 25%": siding(0.25),
    "Sides with it on 50%": siding(0.5),
    "Always sides with it": siding(1),
    "Abstains where it loses": lambda truth, chance: () if truth == CALL else truth,
}


class Ending(NamedTuple):
    gates: bool
    would_gate_unchecked: bool
    labels: int
    """The person's."""


def simulate(seed, labeller, disagreements, win_share):
    """`win_share` is the decision model's, of the disagreements in which one model is right."""
    chance = random.Random(seed)
    rows, truths, labels = [], {}, Matched()
    for number in range(disagreements):
        name, confidence = f"{seed} {number}", chance.uniform(0.5, 1)
        rows.append(
            Row(span_id=name, conversation=name, choice=PICK[0], called=CALL, confidence=confidence)
        )
        truth = PICK if chance.random() < win_share else CALL
        truths[name] = NEITHER if chance.random() < BOTH_WRONG else truth
        labels.add(name, labeller(truths[name], chance), "chat:labeller")
    units = choose_units(rows, SETTINGS)
    advice = recommend(rows, labels.expected, SETTINGS, units, labels.by_model)
    unchecked = any(trial.passes for trial in advice.trials)
    while (check := advice.spot_check) and check.proposed and check.to_label:
        for span_id in check.to_label:
            labels.add(span_id, truths[span_id])
        advice = recommend(rows, labels.expected, SETTINGS, units, labels.by_model)
    return Ending(advice.verdict == "gate", unchecked, len(labels.by_person))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    seeds = range(parser.parse_args().trials)
    print(
        "| Labeller | Disagreements | Win share | Gate, unchecked | Gate | Labels: median, most |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    settings = [(name, size, 0.5) for name in LABELLERS for size in (30, 150)]
    settings += [("Guesses on 15%", 150, share) for share in (0.7, 0.8, 0.9)]
    for name, size, share in settings:
        endings = [simulate(seed, LABELLERS[name], size, share) for seed in seeds]
        unchecked = sum(ending.would_gate_unchecked for ending in endings) / len(endings)
        gated = sum(ending.gates for ending in endings) / len(endings)
        asked = sorted(ending.labels for ending in endings if ending.labels) or [0]
        print(
            f"| {name} | {size} | {share:.0%} | {unchecked:.1%} | {gated:.1%} "
            f"| {median(asked):.0f}, {asked[-1]} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
