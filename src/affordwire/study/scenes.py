"""First frames of fresh scenes, each with the first target of every instruction that fits it."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from affordwire.conventions import Rendering
from affordwire.sim.episode import Episode, Task, Variation
from affordwire.sim.problem import read_problem
from affordwire.workers import call_in_worker

FRAMES = 120


@dataclass(frozen=True)
class Scenes:
    """A question is one frame with one instruction. No policy has trained on these frames."""

    images: UInt8[np.ndarray, "frame view side side 3"]
    states: Float[np.ndarray, "frame state"]
    frames: Int[np.ndarray, " question"]
    instructions: list[str]
    targets: Float[np.ndarray, "question 2"]
    """The oracle's (u, v) in the third-person view."""
    own: Bool[np.ndarray, " question"]
    """Whether the instruction is that of the task for which the scene was drawn."""


def scene_of(task: Task) -> tuple:
    """What the task's file puts where. Tasks that share this differ only in their goal."""
    problem = read_problem(task.bddl)
    return problem.scene, problem.init


def probe_scenes(
    tasks: Sequence[Task], rendering: Rendering, seed: int, variations: tuple[Variation, ...]
) -> Scenes:
    """Drawn by a worker, as in evaluation, so that the trainer opens no graphics context."""
    episodes = [
        Episode(task, trial, seed, fresh_scene=True, variations=variations)
        for task in tasks
        for trial in range(math.ceil(FRAMES / len(tasks)))
    ]
    return call_in_worker(lambda: draw_scenes(episodes, rendering))


def draw_scenes(episodes: Sequence[Episode], rendering: Rendering) -> Scenes:
    from affordwire.sim.oracle import oracle_point
    from affordwire.sim.world import World

    scenes = {task: scene_of(task) for task in dict.fromkeys(one.task for one in episodes)}
    goals = {task: read_problem(task.bddl).goal for task in scenes}
    images, states, questions = [], [], []
    with closing(World(episodes[0].task, rendering)) as world:
        for frame, episode in enumerate(episodes):
            world.start(episode)
            images.append(world.images())
            states.append(world.state())
            for task in (task for task in scenes if scenes[task] == scenes[episode.task]):
                point = oracle_point(world.environment, goals[task])
                questions.append(
                    (frame, task.instruction, world.project(point)[0], task == episode.task)
                )
    frames, instructions, targets, own = zip(*questions, strict=True)
    return Scenes(
        np.array(images),
        np.array(states, np.float32),
        np.array(frames),
        list(instructions),
        np.array(targets),
        np.array(own),
    )
