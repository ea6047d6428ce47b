"""The Gymnasium environment."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from affordwire.conventions import Rendering
from affordwire.errors import AffordwireError
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.gym import ENV_ID
from affordwire.interface import Policy, Prediction
from affordwire.scripted.demonstrator import demonstrate
from affordwire.sim.cameras import Cameras

CHUNK = np.random.default_rng(0).uniform(-1, 1, (3, 7))
BOWL = {"suite": "libero_goal", "task": 8}


class Recorder(Policy):
    rendering = Rendering(48)

    def __init__(self):
        self.seen = {}

    def act_batch(self, observations, heatmaps=False):
        self.seen |= {(one.noise_key[2], one.step): one for one in observations}
        return [Prediction(CHUNK) for _ in observations]


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checks():
    arguments = {"size": 32, "pixels": True, "render_mode": "rgb_array"}
    with gymnasium.make(ENV_ID, suite="libero_10", task=2, **arguments) as env:
        check_env(env.unwrapped)


@pytest.mark.parametrize("vary", [(), pytest.param(("layout",), marks=pytest.mark.slow)])
def test_trial_k_has_the_states_and_pixels_of_eval(tmp_path, vary):
    policy = Recorder()
    settings = EvalSettings(("libero_10",), (2,), trials=3, max_steps=6, workers=1, vary=vary)
    evaluate(policy, tmp_path, settings)
    with gymnasium.make(ENV_ID, suite="libero_10", task=2, size=48, pixels=True, vary=vary) as env:
        for trial in 2, 0:
            observation, info = env.reset(options={"trial": trial})
            for step in 0, 3:
                expected = policy.seen[trial, step]
                np.testing.assert_array_equal(observation["state"], expected.state)
                np.testing.assert_array_equal(observation["images"], expected.images)
                assert info["instruction"] == expected.instruction
                observation = [env.step(action)[0] for action in CHUNK][-1]


def test_it_draws_only_when_asked(monkeypatch):
    frames = []
    monkeypatch.setattr(Cameras, "render", lambda *_: frames.append(1) or np.zeros((2, 4, 4, 3)))
    with gymnasium.make(ENV_ID, suite="libero_10", task=2) as env:
        env.reset(seed=0)
        assert list(env.step(CHUNK[0])[0]) == ["state"] and not frames
        env.unwrapped.images()
        assert len(frames) == 1


def test_success_terminates_and_the_limit_truncates():
    with gymnasium.make(ENV_ID, **BOWL, size=None) as env:
        env.reset(options={"trial": 1})
        actions = demonstrate(env.unwrapped.world, np.random.default_rng(0)).actions
        env.reset(options={"trial": 1})
        steps = [env.step(action)[1:4] for action in actions]
        assert steps[0] == (0, False, False) and steps[-1] == (1, True, False)
    with gymnasium.make(ENV_ID, **BOWL, size=None, max_steps=2) as env:
        env.reset()
        assert [env.step(action)[3] for action in CHUNK[:2]] == [False, True]


@pytest.mark.parametrize(("mode", "trials"), [(None, [3, 1]), ("sync", 2)])
def test_the_vector_form_runs_the_same_episodes(mode, trials):
    with closing(gymnasium.make_vec(ENV_ID, 2, mode, **BOWL, size=None)) as envs:
        envs.reset(options={"trial": trials})
        observations, *_, infos = envs.step(CHUNK[:2])
    np.testing.assert_array_equal(infos["trial"], np.broadcast_to(trials, 2))
    with gymnasium.make(ENV_ID, **BOWL, size=None) as env:
        for trial, action, state in zip(infos["trial"], CHUNK, observations["state"], strict=False):
            env.reset(options={"trial": trial})
            np.testing.assert_array_equal(env.step(action)[0]["state"], state)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"trial": 50}, "50 init states"), ({"trial": -1}, "from 0 up"), ({"trail": 1}, "'trail'")],
)
def test_a_bad_trial_is_refused(options, cause):
    with pytest.raises(AffordwireError, match=cause):
        gymnasium.make(ENV_ID, **BOWL, size=None).reset(options=options)


def test_the_vector_form_takes_one_trial_for_each_environment():
    with (
        closing(gymnasium.make_vec(ENV_ID, 2, **BOWL, size=None)) as envs,
        pytest.raises(AffordwireError, match="3 trials for 2"),
    ):
        envs.reset(options={"trial": [0, 1, 2]})
