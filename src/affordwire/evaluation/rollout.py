"""Episodes, as a worker process runs them. Nothing here imports torch."""

import zlib
from collections.abc import Generator
from itertools import count
from pathlib import Path

import numpy as np
from jaxtyping import Float

from affordwire.conventions import ACTION_DIM, CONTROL_HZ
from affordwire.errors import AffordwireError
from affordwire.evaluation.plan import Job
from affordwire.evaluation.records import Outcome
from affordwire.files import atomic
from affordwire.interface import Observation, Prediction
from affordwire.overlay import filmstrip, overlay, write_video
from affordwire.serving.client import RemotePolicy
from affordwire.sim.oracle import oracle_point
from affordwire.sim.stock import libero_envs
from affordwire.sim.world import World

VIDEO_SPEED = 2
"""How much faster than life a video plays."""

Shot = tuple[np.ndarray, np.ndarray | None]


class Simulator:
    """Answers a job or a prediction with the episode's next observation, or with its outcome."""

    def __init__(self) -> None:
        libero_envs()  # Slow to import, so do it while the parent loads the policy.
        self._world: World | None = None
        self._remote: RemotePolicy | None = None

    def __call__(self, message: Job | Prediction) -> Observation | Outcome:
        try:
            if isinstance(message, Prediction):
                return self._episode.send(message)
            self._episode: Generator[Observation, Prediction, Outcome] = rollout(
                self._world_for(message), message
            )
            observation = next(self._episode)
            if not (url := message.rules.server):
                return observation
            self._remote = self._remote or RemotePolicy(url, message.rules.sent_size)
            while True:
                (prediction,) = self._remote.act_batch([observation], bool(message.film))
                observation = self._episode.send(prediction)
        except StopIteration as end:
            return end.value

    def _world_for(self, job: Job) -> World:
        if self._world is None or self._world.task != job.episode.task:
            if self._world:
                self._world.close()
            self._world = World(job.episode.task, job.rules.rendering)
        return self._world


def rollout(world: World, job: Job) -> Generator[Observation, Prediction, Outcome]:
    """Run one episode: yield each observation, and be sent the policy's answer to it."""
    task, trial, rules = job.episode.task, job.episode.trial, job.rules
    (world.start_fresh if rules.fresh_scenes else world.start_trial)(trial, rules.seed)
    shots: list[Shot] = []
    steps, success = 0, False
    for query in count():
        observation = Observation(
            world.images(),
            task.instruction,
            world.state(),
            oracle=world.project(oracle_point(world.environment))[0] if rules.oracle else None,
            noise_key=(rules.seed, zlib.crc32(task.name.encode()), trial, query),
        )
        prediction = yield observation
        if job.film:
            shots.append((observation.images, prediction.heatmaps))
        actions = _executed(prediction.actions, job)
        for action in actions[: task.max_steps - steps]:
            steps += 1
            if success := bool(world.step(action)):
                break
        if success or steps == task.max_steps:
            break
    outcome = Outcome(task.suite, task.name, task.index, trial, success, steps)
    if success in job.film:
        _film([*shots, (world.images(), None)], outcome.video(job.folder), len(actions))
    return outcome


def _executed(actions: np.ndarray, job: Job) -> Float[np.ndarray, "execute 7"]:
    """The part of a chunk that is executed. A broken chunk stops the run: it is no failed trial."""
    if actions.ndim != 2 or actions.shape[1] != ACTION_DIM or not len(actions):
        fault = f"have shape {actions.shape}, not (chunk, {ACTION_DIM}). Check the policy"
    elif not np.isfinite(actions).all():
        fault = "hold NaN or infinity. Check the policy's weights and precision"
    elif len(actions) < (job.rules.execute or 0):
        fault = f"number {len(actions)}, fewer than the {job.rules.execute} of --execute. Lower it"
    else:
        return actions[: job.rules.execute]
    raise AffordwireError(f"in {job.episode}, the policy's actions {fault}.")


def _film(shots: list[Shot], video: Path, steps_per_shot: int) -> None:
    """Write the frames that the policy saw, which cost no further rendering."""
    frames = [overlay(*shot) for shot in shots]
    with atomic(video.with_suffix(".jpg")) as scratch:
        filmstrip(frames).save(scratch, quality=80)
    write_video(video, frames, VIDEO_SPEED * CONTROL_HZ / steps_per_shot)
