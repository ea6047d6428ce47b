"""Episodes, as a worker process runs them. Nothing here imports torch."""

import zlib
from collections.abc import Generator
from dataclasses import replace
from itertools import count

import numpy as np
from jaxtyping import Float

from affordwire.conventions import ACTION_DIM, CONTROL_HZ, VIEWS
from affordwire.errors import AffordwireError
from affordwire.evaluation.job import Job, Result
from affordwire.evaluation.records import Outcome, episode_name
from affordwire.evaluation.trace import Trace
from affordwire.files import atomic
from affordwire.interface import Observation, Policy, Prediction
from affordwire.overlay import filmstrip, overlay, write_video
from affordwire.sim.cameras import describe_renderer
from affordwire.sim.oracle import oracle_for
from affordwire.sim.stock import libero_envs
from affordwire.sim.world import World

VIDEO_SPEED = 2
"""How much faster than life a video plays."""
FILMSTRIP_FRAMES = 6

Frame = tuple[np.ndarray, np.ndarray | None]
"""The views, and their heatmaps."""
Rollout = Generator[Observation, Prediction, Result]


class Simulator:
    """Answers a job or a prediction with the episode's next observation, or with its result."""

    def __init__(self) -> None:
        libero_envs()  # Slow to import, so do it while the parent loads the policy.
        self._world: World | None = None

    def __call__(self, message: Job | Prediction) -> Observation | Result:
        try:
            if isinstance(message, Prediction):
                return self._rollout.send(message)
            self._rollout: Rollout = rollout(self._world_for(message), message)
            if message.remote is not None:
                self._play(message.remote, message)
            return next(self._rollout)
        except StopIteration as end:
            return end.value

    def _play(self, policy: Policy, job: Job) -> None:
        observation, name = next(self._rollout), episode_name(job.episode.key)
        policy.start_episode(name)
        try:
            while True:
                (prediction,) = policy.act_batch([observation], job.wants_heatmaps)
                observation = self._rollout.send(prediction)
        finally:
            policy.end_episode(name)

    def _world_for(self, job: Job) -> World:
        if self._world is None or self._world.rendering != job.protocol.rendering:
            if self._world:
                self._world.close()
            self._world = World(job.episode.task, job.protocol.rendering)
        return self._world


def rollout(world: World, job: Job) -> Rollout:
    """Run one episode: yield each observation, and be sent the policy's answer to it."""
    task, trial = job.episode.task, job.episode.trial
    world.start(job.episode)
    trace, frames, executed = Trace(world.environment), list[Frame](), list[np.ndarray]()
    success = False
    for query in count():
        observation = _observe(world, job, query, len(executed))
        prediction = yield observation
        if job.videos or job.filmstrips:
            frames.append((observation.images, _heatmaps(prediction, job)))
        chunk = _executed(prediction, job)
        for action in chunk[: task.max_steps - len(executed)]:
            success = bool(world.step(action))
            executed.append(action)
            trace.add(success)
            if success:
                break
        if success or len(executed) == task.max_steps:
            break
    actions = np.array(executed)
    details = trace.conclude(actions)
    outcome = Outcome(task.suite, task.name, task.index, trial, success, len(actions), *details)
    if world.instruction != task.instruction:
        outcome = replace(outcome, reworded=world.instruction)
    if job.wants_pictures_of(outcome):
        _write_pictures([*frames, (world.images(), None)], outcome, job, len(chunk))
    return Result(outcome, actions, describe_renderer())


def _observe(world: World, job: Job, query: int, step: int) -> Observation:
    episode = job.episode
    oracle = oracle_for(job.label_version)
    return Observation(
        world.images(),
        world.instruction,
        world.state(),
        oracle=world.project(oracle(world.environment))[0] if job.protocol.oracle else None,
        noise_key=(episode.seed, zlib.crc32(episode.task.name.encode()), episode.trial, query),
        episode=episode_name(episode.key),
        step=step,
    )


def _executed(prediction: Prediction, job: Job) -> Float[np.ndarray, "execute 7"]:
    """The part of a chunk that is executed. A broken chunk stops the run: it is no failed trial."""
    actions, execute = np.asarray(prediction.actions, np.float64), job.protocol.execute
    if actions.ndim != 2 or actions.shape[1] != ACTION_DIM or not len(actions):
        fault = f"have shape {actions.shape}, not (chunk, {ACTION_DIM}). Check the policy"
    elif not np.isfinite(actions).all():
        fault = "hold NaN or infinity. Check the policy's weights and precision"
    elif len(actions) < (execute or 0):
        fault = f"number {len(actions)}, fewer than the {execute} of --execute. Lower it"
    else:
        return actions[:execute]
    raise AffordwireError(f"in {job.episode}, the policy's actions {fault}.")


def _heatmaps(prediction: Prediction, job: Job) -> Float[np.ndarray, "view rows columns"] | None:
    if prediction.heatmaps is None:
        return None
    heatmaps = np.asarray(prediction.heatmaps, np.float32)
    if heatmaps.ndim != 3 or len(heatmaps) != len(VIEWS) or not heatmaps.size:
        raise AffordwireError(
            f"in {job.episode}, the policy's heatmaps have shape {heatmaps.shape}. Give one map "
            f"for each view, as ({len(VIEWS)}, rows, columns), or None."
        )
    return np.nan_to_num(heatmaps)


def _write_pictures(frames: list[Frame], outcome: Outcome, job: Job, steps_per_frame: int) -> None:
    """Write the frames that the policy saw, which cost no further rendering."""
    side = max(256, job.protocol.rendering.size // 2 * 2)  # H.264 needs an even size.
    chosen = np.linspace(0, len(frames) - 1, FILMSTRIP_FRAMES).round().astype(int)
    with atomic(outcome.filmstrip(job.folder)) as scratch:
        filmstrip([overlay(*frames[index]) for index in chosen]).save(scratch, quality=80)
    if outcome.success in job.videos:
        pictures = [overlay(*frame, side) for frame in frames]
        write_video(outcome.video(job.folder), pictures, VIDEO_SPEED * CONTROL_HZ / steps_per_frame)
