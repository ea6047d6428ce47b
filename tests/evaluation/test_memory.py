"""Policies with memory, and temporal ensembling."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordwire.errors import AffordwireError
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.interface import Observation
from affordwire.policies import TemporalEnsemble
from tests.stand_ins import FATAL, Counter, Wanderer, served

SETTINGS = EvalSettings(("libero_goal",), (0, 7), trials=3, size=16, workers=1)


@pytest.mark.parametrize("workers, remote", [(1, False), (2, False), (1, True), (2, True)])
def test_memory_never_crosses_episodes(line_world, tmp_path, workers, remote):
    policy, settings = Counter(), replace(SETTINGS, workers=workers, batch=None if remote else 4)
    with served(policy) if remote else nullcontext(policy) as source:
        evaluate(source, tmp_path, replace(settings, execute=7))
    arrival = int((np.repeat(np.arange(1, 9) / 40, 7).cumsum() > 3).argmax()) + 1
    assert [outcome.steps for outcome in read_outcomes(tmp_path)] == [arrival] * 6
    assert (policy.started, policy.seen) == (6, {})


def test_padding_never_enters_a_memory_that_was_not_declared(line_world, tmp_path):
    evaluate(policy := Wanderer(), tmp_path, replace(SETTINGS, batch=4, max_steps=9))
    assert {len(batch) for batch in policy.batches} == {4}
    seen = [(one.episode, one.step) for batch in policy.batches for one in batch if one.episode]
    assert len(seen) == len(set(seen)) == len(policy.batches)


def test_an_episode_that_is_tried_again_starts_without_memory(line_world, tmp_path):
    class Crashing(Counter):
        def act_batch(self, observations, heatmaps=False):
            (prediction,) = super().act_batch(observations)
            if (self.started, observations[0].step) == (2, 16):
                prediction.actions.fill(FATAL)
            return [prediction]

    evaluate(policy := Crashing(), tmp_path, SETTINGS)
    assert len({outcome.steps for outcome in read_outcomes(tmp_path)}) == 1
    assert policy.started == 7


def test_ensembling_is_the_same_for_any_workers_and_through_a_server(line_world, tmp_path):
    settings, policy = replace(SETTINGS, ensemble=True, max_steps=20), Wanderer(chunk=8)
    assert evaluate(policy, tmp_path / "one", settings)["protocol"]["execute"] == 1
    evaluate(policy, tmp_path / "two", replace(settings, workers=2, batch=2))
    with served(policy) as url:
        evaluate(url, tmp_path / "served", replace(settings, workers=2))
    evaluate(policy, tmp_path / "plain", replace(settings, ensemble=False, execute=1))

    def actions(name):
        folder = tmp_path / name
        return [np.load(one.actions(folder))["actions"].tolist() for one in read_outcomes(folder)]

    assert actions("one") == actions("two") == actions("served") != actions("plain")
    with pytest.raises(AffordwireError, match="smaller --execute"):
        evaluate(policy, tmp_path / "whole", replace(settings, execute=8))


@given(st.integers(1, 7), st.floats(-1, 1))
def test_the_ensemble_is_acts_weighted_mean(execute, decay):
    ensemble, table = TemporalEnsemble(Wanderer(), decay), np.full((30, 40, 7), np.nan)
    ensemble.start_episode("e")
    for step in range(0, 30, execute):
        seen = Observation(None, "go", noise_key=(step,), episode="e", step=step)
        table[step, step : step + 8] = Wanderer().act_batch([seen])[0].actions
        (prediction,) = ensemble.act_batch([seen])
        for offset in range(execute):
            column = table[:, step + offset]
            made = column[~np.isnan(column[:, 0])]
            weights = np.exp(-decay * np.arange(len(made)))
            np.testing.assert_allclose(prediction.actions[offset], weights @ made / weights.sum())
