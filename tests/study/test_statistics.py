"""The intervals are held to what they promise, on simulated studies whose truth is known."""

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from affordwire.evaluation.estimate import Estimate
from affordwire.study import paper
from affordwire.study.claims import Verdict, decide
from affordwire.study.statistics import difference, rate


def simulate(random, effect, seed_spread, episode_spread, seeds=3):
    """Paired differences of 10 tasks by 20 trials. Some seeds, and some episodes, favour a side."""
    luck = seed_spread * random.uniform(-1, 1, (seeds, 1, 1)) / np.sqrt(1 / 3)
    taste = episode_spread * random.choice([-1, 1], (10, 20))
    first, second = random.random((2, seeds, 10, 20))
    shift = (effect / 100 + luck + taste) / 2
    return (first < 0.5 + shift).astype(float) - (second < 0.5 - shift)


@pytest.mark.parametrize("seeds", [2, 3, 10])
@pytest.mark.parametrize("seed_spread, episode_spread", [(0, 0), (0.1, 0), (0, 0.7), (0.05, 0.6)])
def test_an_interval_covers_the_truth(seeds, seed_spread, episode_spread):
    random = np.random.default_rng(0)
    studies = [simulate(random, 5, seed_spread, episode_spread, seeds) for _ in range(400)]
    intervals = np.array([difference(study).interval for study in studies])
    assert np.mean((intervals[:, 0] < 5) & (intervals[:, 1] > 5)) >= 0.92


@pytest.mark.parametrize("seed_spread, episode_spread", [(0, 0), (0.05, 0.6)])
def test_with_scenes_by_seed_a_familys_intervals_all_hold_and_none_is_wasteful(
    seed_spread, episode_spread
):
    random = np.random.default_rng(0)

    def covers():
        seeds = [simulate(random, 5, seed_spread, episode_spread, seeds=1) for _ in range(6)]
        low, high = difference(np.concatenate(seeds), 4, scenes_by_seed=True).interval
        return low < 5 < high

    assert 0.92 <= np.mean([all(covers() for _ in range(4)) for _ in range(400)]) < 0.99


def test_seeds_that_agree_by_chance_do_not_hide_the_error_of_their_episodes():
    one = simulate(np.random.default_rng(0), 0, 0, 0, seeds=1)
    twice = np.concatenate([one, one[:, ::-1]])
    plain = ttest_1samp(100 * twice.ravel(), 0).confidence_interval()
    assert difference(twice, scenes_by_seed=True).interval == pytest.approx(plain, abs=0.3)


def test_an_interval_that_ignores_seeds_would_not():
    random = np.random.default_rng(0)
    tests = [ttest_1samp(simulate(random, 0, 0.1, 0).ravel(), 0) for _ in range(100)]
    assert np.mean([test.pvalue > 0.05 for test in tests]) < 0.8


def test_where_only_seeds_differ_the_interval_is_students():
    means = np.array([0.01, 0.05, 0.12])
    estimate = difference(np.broadcast_to(means[:, None, None], (3, 10, 5000)))
    truth = ttest_1samp(100 * means, 0).confidence_interval()
    assert estimate.interval == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize("seed_spread", [0, 0.05])
def test_the_smallest_detectable_effect_is_found_about_four_times_in_five(seed_spread):
    random = np.random.default_rng(0)
    size = np.mean([difference(simulate(random, 0, seed_spread, 0)).detectable for _ in range(200)])
    found = [difference(simulate(random, size, seed_spread, 0)).interval[0] > 0 for _ in range(400)]
    assert 0.65 < np.mean(found) < 0.9


def test_agreement_in_a_few_episodes_is_no_certainty_and_one_seed_gives_no_interval():
    assert difference(np.zeros((3, 2, 5))).interval[1] > 20
    assert difference(np.ones((1, 10, 50))) == Estimate(100)
    assert rate(np.ones((1, 1, 10))).interval == pytest.approx((72.25, 100), abs=0.01)
    assert rate(np.ones((3, 1, 10))).interval == pytest.approx((72.3, 100), abs=0.1)


@pytest.mark.parametrize(
    "interval, sign, claimed, verdict",
    [
        ((1, 9), 1, 20, Verdict.HOLDS),
        ((-9, -1), -1, -5, Verdict.HOLDS),
        ((-9, -1), 1, None, Verdict.FAILS),
        ((-2, 2), 1, 5, Verdict.FAILS),
        ((-2, 2), -1, -5, Verdict.FAILS),
        ((-2, 6), 1, 5, Verdict.OPEN),
        ((-2, 2), 1, None, Verdict.OPEN),
        ((-2, 2), 1, -5, Verdict.OPEN),
        ((-1, 1), 0, None, Verdict.HOLDS),
        ((-1, 3), 0, None, Verdict.OPEN),
        ((-9, -3), 0, None, Verdict.FAILS),
        (None, 1, 5, Verdict.OPEN),
    ],
)
def test_the_rule_for_verdicts(interval, sign, claimed, verdict):
    assert decide(Estimate(0, interval), sign, claimed) == verdict


def test_the_table_gives_the_effects_that_the_papers_text_states():
    stated = {
        "Head: res-active against base": 3.1,
        "cat-active against cat-lazy": 2.0,
        "res-active against res-lazy": 2.7,
        "res-active against cat-active": 0.5,
        "Stop-gradient: with against without": 10.7,
        "no-stop-grad against base": -7.6,
        "Oracle: oracle-input against base": -5.6,
    }
    derived = {
        one.name: one.in_paper(paper.SUITES).value for one in paper.PRIMARY + paper.SECONDARY
    }
    assert {name: derived[name] for name in stated} == pytest.approx(stated, abs=0.051)
    assert paper.HEAD.in_paper(["libero_goal"]).value == pytest.approx(5.6)
    assert paper.HEAD.in_paper(["libero_90"]).value is None
    assert (paper.HEAD.preliminary, paper.STOP_GRADIENT.preliminary) == (False, True)
