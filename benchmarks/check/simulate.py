"""How often `runnerup check` fails an agent, and what that costs, on simulated choices.

    python benchmarks/check/simulate.py [TRIALS]

Each trial has a new baseline. A case is the odds of its right choice, before and after.
"""

import random
import sys
from statistics import fmean

from runnerup.trials.check.comparing import BASELINE_RUNS, FAILING, Case, compare

ODDS_OF_WAVERING = (0.5, 0.8, 0.95)


def agent(cases: int, wavers: float, *, broken: int = 0, to: float = 0.0) -> list[tuple]:
    """A fifth of the cases waver, and `broken` others are now right only so often."""
    steady = cases - cases // 5 - broken
    return [(wavers, wavers)] * (cases // 5) + [(1, to)] * broken + [(1, 1)] * steady


SCENARIOS = {
    "50 cases, unchanged": lambda wavers: agent(50, wavers),
    "200 cases, unchanged": lambda wavers: agent(200, wavers),
    "50 cases, unchanged, all wavering": lambda wavers: [(wavers, wavers)] * 50,
    "5 of 50 always wrong": lambda wavers: agent(50, wavers, broken=5),
    "5 of 50 wrong 9 times in 10": lambda wavers: agent(50, wavers, broken=5, to=0.1),
    "1 of 50 always wrong": lambda wavers: agent(50, wavers, broken=1),
    "40 of 50 wrong 3 times in 10": lambda wavers: agent(50, wavers, broken=40, to=0.7),
}


def trial(odds: list[tuple], earlier_runs: int, labelled: bool, dice: random.Random) -> tuple:
    """Whether the check failed, and its number of calls."""

    def choose(chance: float) -> str:
        return "right" if dice.random() < chance else "wrong"

    expected = ("right",) if labelled else ()
    now = {
        Case("", [choose(before) for _ in range(earlier_runs)], expected): after
        for before, after in odds
    }

    def run(cases: list[Case]) -> None:
        for case in cases:
            case.after.append(choose(now[case]))

    run(list(now))
    return compare(list(now), run).verdict in FAILING, sum(len(case.after) for case in now)


def main(trials: int = 1000) -> None:
    dice = random.Random(0)
    print("Share of checks that fail, lowest to highest over the odds and with or without labels.")
    for form, earlier_runs in (("baseline", BASELINE_RUNS), ("recorded", 1)):
        for name, odds_of in SCENARIOS.items():
            outcomes = [
                [trial(odds_of(wavers), earlier_runs, labelled, dice) for _ in range(trials)]
                for wavers in ODDS_OF_WAVERING
                for labelled in (True, False)
            ]
            rates = [fmean(failed for failed, _ in runs) for runs in outcomes]
            calls = fmean(calls for runs in outcomes for _, calls in runs)
            print(f"{form}  {name:34} {min(rates):6.1%} to {max(rates):6.1%}  {calls:4.0f} calls")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
