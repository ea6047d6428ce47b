"""The work that both sides are given: the scripted demonstrator's actions."""

import zlib
from functools import cache

import numpy as np

from affordwire.interface import Prediction
from affordwire.scripted.demonstrator import demonstrate
from affordwire.sim.episode import Episode
from affordwire.sim.world import REST, World

CHUNK, ATTEMPTS = 8, 5


@cache
def _world(task):
    return World(task, None)


@cache
def script(task, trial):
    """Actions that solve a trial. If the demonstrator cannot, they rest until the step limit."""
    world = _world(task)
    for attempt in range(ATTEMPTS):
        world.start(Episode(task, trial))
        if recording := demonstrate(world, np.random.default_rng([trial, attempt])):
            return recording.actions[: task.max_steps]
    return np.tile(REST, (task.max_steps, 1))


def poses(task):
    """The joint positions at the start of each chunk of the first trial."""
    world, actions, found = _world(task), script(task, 0), []
    world.start(Episode(task, 0))
    for action in actions:
        found.append(world.data.qpos.copy())
        world.step(action)
    return np.array(found[::CHUNK])


class Replay:
    """A policy that costs nothing: it answers with the next chunk of the trial's script."""

    def __init__(self, tasks, trials):
        self._scripts = {
            (zlib.crc32(task.name.encode()), trial): np.vstack(
                [script(task, trial), [REST] * CHUNK]
            )
            for task in tasks
            for trial in range(trials)
        }

    def act_batch(self, observations, heatmaps=False):
        return [
            Prediction(self._scripts[one.noise_key[1:3]][one.step :][:CHUNK])
            for one in observations
        ]
