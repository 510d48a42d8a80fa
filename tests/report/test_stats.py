import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from runnerup.report.stats import (
    binomial_cdf,
    disagreements_needed,
    gain_upper_bound,
    quantile,
)


@given(st.integers(0, 400), st.integers(0, 400), st.sampled_from([0.5, 0.2, 0.4]))
def test_the_binomial_tail_matches_scipy(wins, losses, chance):
    expected = binom.cdf(losses, wins + losses, chance)
    assert binomial_cdf(losses, wins + losses, chance) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("share", "needed"), [(0.8, 34), (0.7, 76), (0.6, 302)])
def test_disagreements_needed_is_where_exact_power_stays_at_80_percent(share, needed):
    def power(trials):
        return binom.cdf(binom.ppf(0.005, trials, 0.5) - 1, trials, 1 - share)

    assert disagreements_needed(share, 0.005) == needed
    assert power(needed - 1) < 0.8 <= min(map(power, range(needed, needed + 20)))


@pytest.mark.parametrize(
    ("win", "loss", "rows"), [(0.06, 0.05, 200), (0.01, 0, 400), (0.2, 0.19, 50)]
)
def test_the_bound_on_the_gain_holds_95_times_in_100(win, loss, rows):
    chance = random.Random(0)
    draws = (chance.choices("wl-", [win, loss, 1 - win - loss], k=rows) for _ in range(1000))
    missed = sum(gain_upper_bound(d.count("w"), d.count("l"), rows) < win - loss for d in draws)
    assert 5 <= missed <= 65


def test_quantiles_are_by_nearest_rank():
    assert [quantile(range(1, 101), share) for share in (0, 0.5, 0.95, 1)] == [1, 50, 95, 100]
