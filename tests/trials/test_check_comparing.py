import random

import pytest

from benchmarks.check.simulate import agent, trial
from runnerup.trials.check.comparing import BASELINE_RUNS, Case, compare


def failures(odds, earlier_runs, labelled, trials=150):
    dice = random.Random(1)
    return sum(trial(odds, earlier_runs, labelled, dice)[0] for _ in range(trials)) / trials


@pytest.mark.parametrize("earlier_runs", [BASELINE_RUNS, 1])
@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("wavers", [0.5, 0.9])
def test_noise_passes_and_five_broken_cases_fail(earlier_runs, labelled, wavers):
    assert failures(agent(50, wavers), earlier_runs, labelled) <= 0.02
    assert failures(agent(50, wavers, broken=5), earlier_runs, labelled) >= 0.9


def test_many_cases_that_got_a_little_worse_fail():
    assert failures([(1, 0.7)] * 50, BASELINE_RUNS, labelled=True) >= 0.9


@pytest.mark.parametrize(
    ("moves", "verdict"),
    [
        ([("a", "b", "a")], "worse"),
        ([("a", "b", "b")], "better"),
        ([("a", "b", "")], "changed"),
        ([("a", "b", "c")], "same"),
        ([("a", "a + b", "a")], "same"),
        ([("a", "b", "a"), ("a", "b", "b"), ("a", "b", "b")], "better"),
        ([("a", "b", "b"), ("a", "b", "")], "changed"),
    ],
)
def test_the_verdict_on_steady_flips(moves, verdict):
    now = {
        Case("", [before] * BASELINE_RUNS, (right,) if right else ()): after
        for before, after, right in [*moves, *[("a", "a", "a")] * 20]
    }

    def run(cases):
        for case in cases:
            case.after.append(now[case])

    run(now)
    found = compare(list(now), run)

    assert (found.verdict, len(found.flipped)) == (verdict, len(moves))
    assert [len(case.after) for case in now][len(moves) :] == [1] * 20
