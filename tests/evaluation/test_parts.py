from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from affordwire.errors import AffordwireError
from affordwire.evaluation.pool import Backlog
from affordwire.evaluation.protocol import read_versioned
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.statistics import wilson_interval
from affordwire.overlay import filmstrip, overlay
from affordwire.sim.episode import Episode, Task


@given(st.integers(0, 500), st.integers(0, 500))
def test_wilsons_interval_is_scipys(successes, failures):
    if episodes := successes + failures:
        truth = binomtest(successes, episodes).proportion_ci(method="wilson")
        assert wilson_interval(successes, episodes) == pytest.approx(truth, abs=1e-12)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=6), st.integers(1, 8), st.randoms())
def test_each_episode_is_handed_out_once_and_a_worker_never_returns_to_a_task(
    trials, workers, random
):
    tasks = [Task("suite", index, "", "", Path(), 100) for index in range(len(trials))]
    episodes = [Episode(task, trial) for task in tasks for trial in range(trials[task.index])]
    backlog, at, handed, builds = Backlog(episodes), {}, [], Counter()

    def assign(worker):
        last = at.pop(worker, None)
        if episode := backlog.take(last, list(at.values())):
            handed.append(episode)
            at[worker] = episode.task
            builds[worker, episode.task] += episode.task != last

    for worker in range(workers):
        assign(worker)
    assert len(set(at.values())) == min(workers, len(tasks))
    while at:
        assign(random.choice(sorted(at)))
    assert Counter(handed) == Counter(episodes)
    assert set(builds.values()) == {1}


def test_damaged_and_newer_records_are_named(tmp_path):
    (tmp_path / "episodes.jsonl").write_text("{}\n")
    with pytest.raises(AffordwireError, match="Line 1 of"):
        read_outcomes(tmp_path)
    (tmp_path / "summary.json").write_text('{"format_version": 3}')
    with pytest.raises(AffordwireError, match="format 3"):
        read_versioned(tmp_path / "summary.json")


def test_the_heat_lies_where_the_map_says_in_each_view():
    heatmaps = np.zeros((2, 16, 16))
    heatmaps[0, 2, 12], heatmaps[1, 10, 4] = 0.4, 0.02
    picture = overlay(np.zeros((2, 32, 32, 3), np.uint8), heatmaps, side=64)
    left, right = np.split(np.asarray(picture)[..., 0], 2, axis=1)
    assert np.argwhere(left == left.max()).mean(axis=0) == pytest.approx([9.5, 49.5])
    assert np.argwhere(right == right.max()).mean(axis=0) == pytest.approx([41.5, 17.5])
    assert left.max() > 180 > 10 * right.max()
    strip = np.asarray(filmstrip([picture] * 3))[..., 0]
    assert np.array_equal(strip, np.tile(np.vstack([left, right]), 3))
