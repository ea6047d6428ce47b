"""Evaluation, stepping, labelling and preparing against stock LIBERO, on one core each.

Both sides do the same work on one task from each of the four suites. The policy costs nothing: it
replays the scripted demonstrator's actions, and both sides must reach the same outcomes.
"""

import os
import tempfile
import time
import zlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

from affordwire.config import PRESETS
from affordwire.data.demos import list_demos, read_demo
from affordwire.data.labels import label
from affordwire.data.prepare import prepare
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import PAPER_SUITES, EvalSettings
from affordwire.interface import Prediction
from affordwire.scripted.demonstrator import demonstrate
from affordwire.scripted.record import record_demos
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks
from affordwire.workers import ONE_THREAD
from benchmarks.stock import REST, Stock

CHUNK, SEED = 8, 7
Work = Literal["evaluation", "step", "label", "prepare"]


def timed(function: Callable, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def report(work: str, baseline: str, theirs: float, ours: float, target: float, unit: str) -> None:
    figures = f"{theirs:.4g} {unit} | {ours:.4g} {unit} | {theirs / ours:.1f}x | {target}x"
    print(f"| {work} | {baseline} | {figures} |", flush=True)


class Replay:
    """A policy that answers with the demonstrator's actions for the trial."""

    def __init__(self, tasks, trials):
        self.actions = {}
        for task in tasks:
            world = World(task, None)
            for trial in range(trials):
                world.start_trial(trial, SEED)
                recording = demonstrate(world, np.random.default_rng(trial))
                actions = recording.actions if recording else np.empty((0, 7))
                padding = np.tile(REST, (task.max_steps + CHUNK, 1))
                self.actions[zlib.crc32(task.name.encode()), trial] = np.vstack([actions, padding])

    def of(self, task, trial):
        return self.actions[zlib.crc32(task.name.encode()), trial][: task.max_steps]

    def act_batch(self, observations, heatmaps=False):
        keys = (observation.noise_key for observation in observations)
        return [
            Prediction(self.actions[task, trial][query * CHUNK :][:CHUNK])
            for _, task, trial, query in keys
        ]


def stock_evaluation(tasks, trials, policy, lazy):
    """openpi's loop. `lazy` renders only the observations that the policy reads."""
    outcomes = {}
    for task in tasks:
        with closing(Stock(task)) as stock:
            for trial in range(trials):
                stock.start(trial, lazy)
                for steps, action in enumerate(policy.of(task, trial), start=1):
                    if success := stock.step(action, render=not lazy or steps % CHUNK == 0):
                        break
                outcomes[task.name, trial] = success, steps
    return outcomes


def evaluation(tasks, trials, folder):
    policy = Replay(tasks, trials)
    settings = EvalSettings(trials=trials, size=256, execute=CHUNK, workers=1)
    ours, _ = timed(lambda: evaluate(policy, folder / "eval", settings, tasks=tasks))
    outcomes = {(o.task, o.trial): (o.success, o.steps) for o in read_outcomes(folder / "eval")}
    work = f"Evaluation, {len(outcomes)} episodes, {sum(n for _, n in outcomes.values())} steps"
    for lazy, baseline, target in (True, "rendering once a chunk", 2), (False, "openpi's loop", 10):
        theirs, expected = timed(stock_evaluation, tasks, trials, policy, lazy)
        if outcomes != expected:
            raise SystemExit(f"The outcomes differ: {outcomes} against {expected}")
        report(work, baseline, theirs, ours, target, "s")


def step(tasks):
    policy, theirs, ours = Replay(tasks, 1), 0.0, 0.0
    for task in tasks:
        world, stock, actions = World(task, None), Stock(task, size=None), policy.of(task, 0)[:100]
        world.start_trial(0, SEED)
        stock.start(0)
        ours += timed(list, map(world.step, actions))[0]
        theirs += timed(list, map(stock.env.step, actions))[0]
    each = 1000 / (100 * len(tasks))
    report("Control step", "`env.step` without cameras", theirs * each, ours * each, 3.5, "ms")


def stock_replay(files, size):
    """Seconds a frame to step through each file's first demo. Building the scene is not counted."""
    seconds = frames = 0
    for file in list_demos(files):
        demo = read_demo(file, file.names[0])
        with closing(Stock(file.task, size)) as stock:
            stock.reset()
            stock.place_fixtures(demo.scene.model)
            stock.show(demo.states[0])
            start = time.perf_counter()
            for action in demo.actions:
                stock.step(action)
                stock.env.sim.data.contact.geom.copy()
            seconds, frames = seconds + time.perf_counter() - start, frames + len(demo.actions)
    return seconds / frames


def labelling(files, folder):
    ours, counts = timed(label, files, folder / "labels.parquet", 1)
    theirs = stock_replay(files, size=None)
    work = f"`label`, a frame of {counts.frames}"
    report(work, "replay, reading contacts", 1000 * theirs, 1000 * ours / counts.frames, 50, "ms")


def preparing(files, folder):
    settings = replace(PRESETS["paper"].data, per_task=2)
    ours, made = timed(prepare, files, folder / "dataset", settings, 1)
    theirs = stock_replay(files, size=256)
    work = f"`prepare`, a frame of {len(made)}"
    report(work, "replay with cameras", 1000 * theirs, 1000 * ours / len(made), 1.5, "ms")
    size = sum(path.stat().st_size for path in made.root.rglob("*")) / len(made)
    print(f"\nA prepared frame takes {size / 1000:.1f} kB.")


def main(
    works: tuple[Work, ...] = ("step", "label", "evaluation", "prepare"),
    indices: tuple[int, int, int, int] = (2, 7, 6, 2),
    trials: int = 5,
    demos: int = 25,
) -> None:
    """Time each of `works` on the tasks at `indices` in Spatial, Object, Goal and Long."""
    os.environ.update(ONE_THREAD)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    tasks = [find_tasks([suite], [i])[0] for suite, i in zip(PAPER_SUITES, indices, strict=True)]
    print("| Work | Baseline | Stock | affordwire | Ratio | Target |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recorded = cache(lambda: record_demos(tasks, demos, folder / "demos", workers=1))
        runs = {
            "step": lambda: step(tasks),
            "label": lambda: labelling(recorded(), folder),
            "evaluation": lambda: evaluation(tasks, trials, folder),
            "prepare": lambda: preparing(recorded(), folder),
        }
        for work in works:
            runs[work]()


if __name__ == "__main__":
    tyro.cli(main)
