"""The paired interval and test, against SciPy and against simulations whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, xlogy
from scipy.stats import binomtest, multinomial, norm

from affordwire.evaluation.paired import mcnemar_p_value, paired_difference, tango_interval

COUNTS = st.integers(0, 300)


@given(COUNTS, COUNTS)
def test_the_p_value_is_scipys_exact_binomial_one(only_a, only_b):
    expected = binomtest(only_a, only_a + only_b).pvalue if only_a + only_b else 1
    assert mcnemar_p_value(only_a, only_b) == pytest.approx(expected, rel=1e-9)


def test_the_p_value_holds_for_more_disagreements_than_a_float_has_exponents():
    assert mcnemar_p_value(4900, 5100) == pytest.approx(binomtest(4900, 10_000).pvalue)


@given(COUNTS, COUNTS, st.integers(0, 2000))
def test_the_interval_holds_the_estimate_and_never_contradicts_the_test(only_a, only_b, agreed):
    episodes = max(1, only_a + only_b + agreed)
    low, high = tango_interval(only_a, only_b, episodes)
    assert -1 <= low <= (only_b - only_a) / episodes <= high <= 1 and low < high
    assert low <= 0 <= high or mcnemar_p_value(only_a, only_b) < 0.05


@pytest.mark.parametrize("only_a, only_b, episodes", [(1, 7, 21), (0, 0, 10), (40, 55, 500)])
def test_the_ends_are_where_a_numerical_score_test_rejects(only_a, only_b, episodes):
    def score(difference):
        def loss(a):
            chances = [a, a + difference, 1 - 2 * a - difference]
            return -xlogy([only_a, only_b, episodes - only_a - only_b], chances).sum()

        bounds = max(0, -difference), (1 - difference) / 2
        a = minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-10}).x
        variance = episodes * (2 * a + difference - difference**2)
        return (abs(only_b - only_a - episodes * difference) - 1) / np.sqrt(variance)

    ends = tango_interval(only_a, only_b, episodes)
    assert [score(end) for end in ends] == pytest.approx([norm.ppf(0.975)] * 2, abs=1e-4)


@pytest.mark.parametrize("episodes", [1, 5, 10, 20, 50])
def test_coverage_summed_over_every_possible_result_is_at_least_95_percent(episodes):
    tables = [
        (a, b, episodes - a - b) for a in range(episodes + 1) for b in range(episodes + 1 - a)
    ]
    low, high = np.array([tango_interval(a, b, episodes) for a, b, _ in tables]).T
    chances = [0, 0.001, 0.003, 0.008, 0.015, 0.03, 0.05, 0.1, 0.2, 0.3, 0.49, 0.7, 0.9, 0.98]
    for a, b in ((a, b) for a in chances for b in chances if a + b < 1):
        probabilities = multinomial.pmf(tables, episodes, [a, b, 1 - a - b])
        assert probabilities[(low <= b - a) & (b - a <= high)].sum() >= 0.95, (a, b)


@pytest.mark.parametrize("trials", [2, 50])
@pytest.mark.parametrize("shared", [0, 0.8], ids=["independent", "correlated"])
@pytest.mark.parametrize(
    "rates",
    [np.full(10, 0.6), np.full(10, 0.995), np.full(10, 0.005), np.linspace(0.02, 0.98, 10)],
    ids=["middling", "near 100%", "near 0%", "unequal tasks"],
)
def test_the_interval_covers_the_truth_in_simulated_evaluations(rates, shared, trials):
    """Of ten tasks, b is better on most. In a share of episodes, both have the same luck."""
    random, runs = np.random.default_rng(0), 1000
    better = expit(logit(rates) + np.linspace(-0.5, 1.5, 10))
    luck_a, luck_b, common = random.random((3, runs, trials, 10))
    a, b = luck_a < rates, np.where(common < shared, luck_a, luck_b) < better
    pairs = zip(a.reshape(runs, -1).tolist(), b.reshape(runs, -1).tolist(), strict=True)
    found = [paired_difference(zip(*pair, strict=True)) for pair in pairs]
    low, high = np.array([one.interval for one in found]).T
    truth = np.mean(better - rates)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.95
    if trials == 50 and 0.1 < rates.mean() < 0.9:  # Nor is it much wider than it has to be.
        needed = 2 * 1.96 * np.std([one.difference for one in found])
        assert np.mean(high - low) < 1.25 * needed
