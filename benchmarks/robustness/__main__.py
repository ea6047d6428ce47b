"""Check LIBERO-PRO or LIBERO-plus against its own code: the folder that holds `libero/`.

docs/robustness.md has the commands.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tyro

from affordwire.conventions import Rendering
from affordwire.errors import AffordwireError
from affordwire.noise import step_at
from affordwire.scripted.demonstrator import check_scriptable, demonstrate
from affordwire.sim.episode import Episode
from affordwire.sim.oracle import oracle_centre
from affordwire.sim.world import World
from affordwire.suites import libero_plus, libero_pro
from affordwire.suites.tasks import find_tasks
from benchmarks.robustness.scores import scores
from benchmarks.robustness.stand_ins import write_stand_ins

CHUNK, DIVE_STEPS, TARGET = 8, 80, 10
Package = tyro.conf.Positional[Path]


def starts(package: Package, suite: tuple[str, ...] = (libero_pro.NAME,), every: int = 1) -> None:
    """Start the first trial of every task that has its assets, and name those that are refused."""
    tasks = [task for task in _find(package, suite) if not task.missing][::every]
    world, started = None, 0
    for task in tasks:
        try:
            world = world or World(task, None)
            world.start(Episode(task, 0))
            started += 1
        except AffordwireError as error:
            print(f"{task.suite} {task.index}: {error}", flush=True)
            world = None
    print(f"{started} of {len(tasks)} tasks start.")


def prompts(package: Package, python: str = sys.executable) -> None:
    """Compare LIBERO-plus's names and --published-prompts with those that its loader gives."""
    ours = [[t.name, t.instruction] for t in _find(package, [libero_plus.NAME], published=True)]
    with TemporaryDirectory() as folder:
        listing = Path(folder, "prompts.json")
        _run_theirs(package, python, "prompts", listing, *libero_plus.STOCK_SUITE.values())
        differing = [
            (a, b) for a, b in zip(ours, json.loads(listing.read_text()), strict=True) if a != b
        ]
    print(f"{len(differing)} of {len(ours)} differ.", *differing[:10], sep="\n")


def parity(
    package: Package,
    suite: tuple[str, ...] = (libero_pro.NAME,),
    tasks: tuple[int, ...] = (2, 7),
    timed: bool = False,
    python: str = sys.executable,
) -> None:
    """Play the same actions on both sides. With `timed` their loop draws every step, as it does."""
    _compare(package, _find(package, suite, tasks), timed, python)


def axes(
    package: Package,
    each: int = 2,
    seed: int = 0,
    timed: bool = False,
    python: str = sys.executable,
) -> None:
    """`parity` on random tasks of each kind in LIBERO-plus, with stand-ins for missing assets."""
    random, kinds = np.random.default_rng(seed), {}
    write_stand_ins(package / "libero/libero", [])
    for task in _find(package, [libero_plus.NAME]):
        noise = task.axis == "noise" and (task.variations[-1].level - 1) // 10
        kinds.setdefault((task.axis, noise, bool(task.models)), []).append(task)
    chosen = [task for kind in kinds.values() for task in random.choice(kind, each, replace=False)]
    write_stand_ins(package / "libero/libero", chosen)
    _compare(package, [_find(package, [t.suite], [t.index])[0] for t in chosen], timed, python)


def _find(package, suites, tasks=None, published=False):
    return find_tasks(suites, tasks, (), package / "libero/libero", published)


def _run_theirs(package, python, *arguments):
    with TemporaryDirectory() as folder:
        variables = os.environ | {
            "PYTHONPATH": str(package.resolve()),
            "LIBERO_CONFIG_PATH": folder,
            "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",  # LIBERO-plus was written for torch 1.
        }
        script = [python, Path(__file__).with_name("theirs.py"), *arguments]
        # LIBERO asks where its datasets are.
        subprocess.run(script, env=variables, check=True, input=b"n\n", stdout=subprocess.DEVNULL)


def _compare(package, tasks, timed, python):
    with TemporaryDirectory() as folder:
        jobs = [Path(folder, f"{number}.npz") for number in range(len(tasks))]
        ours = [_play(task, job, timed) for task, job in zip(tasks, jobs, strict=True)]
        _run_theirs(package, python, "timed" if timed else "untimed", *jobs)
        theirs = [dict(np.load(job)) for job in jobs]
    print("| Task | Joints differ by | Pixels, of 255 | Step of success: ours, theirs |")
    for task, *pair in zip(tasks, ours, theirs, strict=True):
        joints = abs(np.subtract(*(one["joints"] for one in pair))).max()
        pixels = abs(np.subtract(*(one["frames"] for one in pair), dtype=int)).mean()
        steps = [np.flatnonzero(one["successes"])[:1].tolist() for one in pair]
        seconds = f" {' and '.join(str(np.round(one['seconds'], 1)) for one in pair)} s |" * timed
        name = f"{task.suite} {task.index} {task.axis or ''}"
        print(f"| {name} | {joints:.0e} | {pixels:.3f} | {steps} |{seconds}")
    if timed:
        mine, other = (np.sum([one["seconds"] for one in side], 0) for side in (ours, theirs))
        print(f"Episodes: {other[1] / mine[1]:.1f}x as fast. Target: {TARGET}x.")
        print(f"With a new scene for each: {other.sum() / mine.sum():.1f}x.")


def _play(task, job, timed):
    with closing(World(task, None)) as world:
        actions = _actions(world)
    before, joints, successes = time.process_time(), [], []
    with closing(World(task, Rendering())) as world:
        world.start_trial(0, 7)
        world.images()
        began = time.process_time()
        world.start_trial(0, 7)
        frames, times = [world.images()], [world.data.time]
        for step, action in enumerate(actions, start=1):
            successes.append(world.step(action))
            joints.append(world.data.qpos.copy())
            if timed and step % CHUNK == 0:
                world.images()
        frames.append(world.images())
        seconds = [began - before, time.process_time() - began]
        noise = world.environment.appearance.noise
        seeds = [[noise.seed if noise else 0, step_at(t)] for t in [*times, world.data.time]]
    suite = libero_plus.STOCK_SUITE.get(task.suite, task.suite)
    np.savez(job, suite=suite, index=task.index, actions=actions, noise_seeds=seeds)
    return {"joints": joints, "successes": successes, "frames": frames, "seconds": seconds}


def _actions(world):
    """The demonstrator's where it succeeds. Otherwise, dive at the first target."""
    world.start_trial(0, 7)
    with suppress(AffordwireError):
        check_scriptable(world.environment)
        if recording := demonstrate(world, np.random.default_rng(0)):
            return recording.actions
    world.start_trial(0, 7)
    target, actions = oracle_centre(world.environment), []
    for step in range(DIVE_STEPS):
        actions.append([*np.clip(12 * (target - world.state()[:3]), -1, 1), 0, 0, 0, step - 55])
        world.step(actions[-1])
    return np.array(actions)


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict(
        {f.__name__: f for f in (starts, prompts, parity, axes, scores)}
    )
