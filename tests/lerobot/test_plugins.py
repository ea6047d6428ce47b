"""The plugins under LeRobot's own commands, and LeRobot's checkpoints under `eval`."""

import json
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from lerobot.envs import make_env
from lerobot.envs.configs import LiberoEnvConfig
from lerobot.scripts import lerobot_eval, lerobot_train

import affordwire
from affordwire.errors import AffordwireError
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.plugins.env import AffordwireEnvConfig
from affordwire.plugins.libero_env import LeRobotLiberoEnv
from affordwire.sim.stock import libero_envs

SMALL_ACT = (
    "--policy.type=act --policy.pretrained_backbone_weights=null --policy.dim_model=32 "
    "--policy.dim_feedforward=32 --policy.n_heads=2 --policy.n_encoder_layers=1 "
    "--policy.use_vae=false --policy.chunk_size=6 --policy.push_to_hub=false"
)


def run(script, flags):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["lerobot", *flags.split()])
        script.main()


def train(dataset, out, flags):
    run(
        lerobot_train,
        f"--dataset.repo_id=local/export --dataset.root={dataset} --dataset.video_backend=pyav "
        f"--output_dir={out} --batch_size=4 --num_workers=0 --policy.device=cpu "
        f"--trackio.enable=false {flags}",
    )
    return out


def test_our_env_gives_the_observations_of_lerobots():
    libero_envs()  # LeRobot's env then finds the packaged assets.
    options = {"task": "libero_goal", "task_ids": [7]}
    options |= {"observation_height": 64, "observation_width": 64}
    actions, seen = np.random.default_rng(0).uniform(-1, 1, (6, 1, 7)), []
    for config in AffordwireEnvConfig(**options), LiberoEnvConfig(**options):
        with closing(make_env(config)["libero_goal"][7]) as env:
            seen.append(own := [])
            for seed in 1000, 1001:
                own += [env.reset(seed=seed)[0], *(env.step(one)[0] for one in actions)]
            own.append({"limit": np.array(env.call("_max_episode_steps"))})
            assert env.call("task_description") == ("turn on the stove",)
    for ours, theirs in zip(*seen, strict=True):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert abs(ours[key] / 1 - theirs[key]).mean() < (0.1 if "image" in key else 1e-5), key


def test_an_option_that_our_env_lacks_is_refused():
    with pytest.raises(AffordwireError, match="control_mode must stay relative"):
        make_env(AffordwireEnvConfig(control_mode="absolute"))


@pytest.mark.parametrize(
    "memory",
    [
        "--policy.n_action_steps=4",
        "--policy.n_action_steps=1 --policy.temporal_ensemble_coeff=0.01",
    ],
)
def test_eval_acts_as_lerobot_eval_does(exported, tmp_path, monkeypatch, memory):
    trained = train(exported, tmp_path / "act", f"{SMALL_ACT} {memory} --steps=2")
    executed, step = [], LeRobotLiberoEnv.step
    monkeypatch.setattr(
        LeRobotLiberoEnv, "step", lambda *both: executed.append(both[1]) or step(*both)
    )
    run(
        lerobot_eval,
        f"--policy.path={trained}/checkpoints/last/pretrained_model --output_dir={tmp_path}/theirs "
        "--env.type=affordwire --env.task=libero_goal --env.task_ids=[7] --env.scene_seed=7 "
        "--env.observation_height=64 --env.observation_width=64 --env.episode_length=10 "
        "--eval.n_episodes=2 --eval.batch_size=1",
    )
    settings = EvalSettings("libero_goal", 7, trials=2, max_steps=10, workers=2)
    evaluate(trained, out := tmp_path / "ours", settings)
    ours = np.concatenate([np.load(one.actions(out))["actions"] for one in read_outcomes(out)])
    assert ours.std(axis=0).min() > 0
    np.testing.assert_allclose(ours, executed, atol=1e-5)


def test_lerobot_train_teaches_our_head_and_eval_takes_the_result(
    prepared, exported, tmp_path, monkeypatch
):
    from affordwire.plugins.modeling_affordwire import AffordwirePolicy

    losses, forward = [], AffordwirePolicy.forward

    def recording(policy, batch):
        rows = prepared.frames[batch["index"]]
        np.testing.assert_array_equal(batch["observation.state"], rows["state"])
        np.testing.assert_array_equal(policy._targets[batch["index"]], rows["targets"])
        loss, terms = forward(policy, batch)
        losses.append(terms)
        return loss, terms

    monkeypatch.setattr(AffordwirePolicy, "forward", recording)
    (settings := tmp_path / "small.yaml").write_text("model: {image_size: 64}")
    flags = f"--policy.type=affordwire --policy.preset=nano --policy.config_file={settings}"
    trained = train(exported, tmp_path / "run", f"{flags} --steps=150")
    for term in "action_loss", "affordance_loss":
        first, last = (np.mean([one[term] for one in part]) for part in (losses[:5], losses[-5:]))
        assert last < 0.7 * first, term
    settings.unlink()
    with pytest.raises(AffordwireError, match="is LeRobot's"):
        affordwire.load(trained)
    briefly = EvalSettings("libero_goal", 7, trials=1, max_steps=10, workers=1)
    assert evaluate(trained, tmp_path / "eval", briefly)["episodes"] == 1

    config = trained / "checkpoints/last/pretrained_model/config.json"
    content = json.loads(config.read_text())
    content["output_features"]["action"]["shape"] = [6]
    config.write_text(json.dumps(content))
    with pytest.raises(AffordwireError, match=r"trained with action of shape \(6,\)"):
        evaluate(trained, tmp_path / "other", replace(briefly, seed=0))
