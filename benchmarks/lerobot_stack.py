"""affordwire with the real LeRobot. docs/lerobot.md has the commands.

Times are CPU seconds, start-up included, with one thread in each process.
"""

import json
import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tyro
from websockets.sync.client import connect

import affordwire
from affordwire.data.dataset import Dataset
from affordwire.evaluation.records import read_outcomes
from affordwire.interface import Observation
from affordwire.serving import wire
from affordwire.training.batches import held_out_episodes

TARGET, SIZE, HELD_OUT = 5, 96, 5
ACT = (
    "--policy.type=act --policy.pretrained_backbone_weights=null --policy.dim_model=128 "
    "--policy.dim_feedforward=256 --policy.n_heads=4 --policy.n_encoder_layers=1 "
    "--policy.use_vae=false --policy.chunk_size=16 --policy.n_action_steps=8 "
    "--policy.optimizer_lr=5e-4 --policy.push_to_hub=false --policy.device=cpu "
    "--trackio.enable=false"
)
STOCK_WITH_OUR_ASSETS = (
    "from affordwire.sim.stock import libero_envs; libero_envs(); "
    "from lerobot.scripts.lerobot_eval import main; main()"
)


def run(program, flags, *first):
    """The CPU seconds that a command took."""
    command = [Path(sys.executable).with_name(program), *first, *flags.split()]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    variables = os.environ | {"OMP_NUM_THREADS": "1", "LP_NUM_THREADS": "0"}
    subprocess.run(command, check=True, env=variables, stdout=sys.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@contextmanager
def serving(checkpoint):
    command = [Path(sys.executable).with_name("affordwire"), "serve", checkpoint, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def speed(out: Path, episodes: int = 10, steps: int = 300, max_steps: int = 150) -> None:
    """Train LeRobot's ACT on an export of one task, and evaluate it in three ways."""
    task = "--suite libero_goal --tasks 7"
    if not (out / "export").exists():
        run("affordwire", f"demos {task} --per-task 10 --workers 1 --out {out}/demos")
        frames = f"--preset nano --size {SIZE} --frame-stride 1"
        run("affordwire", f"prepare {out}/demos {frames} --workers 1 --out {out}/data")
        run("affordwire", f"export {out}/data --out {out}/export")
    if not (out / "act").exists():
        data = f"--dataset.repo_id=local/export --dataset.root={out}/export --num_workers=0"
        run("lerobot-train", f"{ACT} {data} --steps={steps} --output_dir={out}/act")

    theirs = (
        f"--policy.path={out}/act/checkpoints/last/pretrained_model --env.task=libero_goal "
        f"--env.task_ids=[7] --env.observation_height={SIZE} --env.observation_width={SIZE} "
        f"--env.episode_length={max_steps} --eval.n_episodes={episodes} --eval.batch_size=1"
    )
    ours = f"{task} --trials {episodes} --max-steps {max_steps} --workers 1"
    seconds = {
        "ours": run("affordwire", f"eval {out}/act {ours} --out {out}/ours"),
        "plugin": run(
            "lerobot-eval",
            f"{theirs} --env.type=affordwire --env.scene_seed=7 --output_dir={out}/plugin",
        ),
        "theirs": run(
            "python",
            f"{theirs} --env.type=libero --output_dir={out}/theirs",
            *("-c", STOCK_WITH_OUR_ASSETS),
        ),
    }
    successes = {"ours": [outcome.success for outcome in read_outcomes(out / "ours")]}
    for name in "plugin", "theirs":
        (own,) = json.loads((out / name / "eval_info.json").read_text())["per_task"]
        successes[name] = own["metrics"]["successes"]
    for name, taken in seconds.items():
        outcomes = "".join(f"{success:d}" for success in successes[name])
        print(f"{name}: {taken:.0f} s, {seconds['theirs'] / taken:.1f}x, successes {outcomes}")
    print(f"Target: ours at {TARGET}x. Its successes must be the plugin's.")


def robot(
    dataset: tyro.conf.Positional[Path], out: Path, steps: int = 1000, chunk: int = 32
) -> None:
    """Train on a real robot's dataset, and compare its errors with repeating the last action."""
    run("affordwire", f"prepare {dataset} --preset nano --size 64 --workers 1 --out {out}/data")
    model = f"--wiring base --state full --image-size 64 --chunk {chunk} --noise-scale 0"
    training = f"--steps {steps} --held-out {HELD_OUT} --shift 2"
    run("affordwire", f"train --preset nano {model} {training} --data {out}/data --out {out}/run")

    data, policy = Dataset(out / "data"), affordwire.load(out / "run")
    rows = data.frames
    later = np.diff(rows["episode"], prepend=-1) == 0
    samples = np.flatnonzero(later & np.isin(rows["episode"], held_out_episodes(data, HELD_OUT)))
    instructions = [data.episodes[number].instruction for number in rows["episode"][samples]]
    seen = list(map(Observation, data.images(samples), instructions, rows["state"][samples]))
    guesses = {
        "policy": np.stack([one.actions for one in policy.act_batch(seen)]),
        "last action": data.actions[rows["step"][samples] - 1][:, None],
    }
    for name, guess in guesses.items():
        squares = ((guess - data.chunks(samples, chunk)) / data.actions.std(axis=0)) ** 2
        errors = [f"{squares[:, :n].mean():.3f} over {n}" for n in (8, 16, 32) if n <= chunk]
        print(f"{name}: mean squared error of standardised actions", *errors, sep=", ")

    views = zip(data.embodiment.cameras, seen[0].images, strict=True)
    request = {f"observation/{camera}": view for camera, view in views}
    with serving(out / "run") as url, connect(url) as socket:
        socket.recv()
        socket.send(wire.pack(request | {"observation/state": seen[0].state, "prompt": "go"}))
        print("The server's actions have shape", wire.unpack(socket.recv())["actions"].shape)


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"speed": speed, "robot": robot})
