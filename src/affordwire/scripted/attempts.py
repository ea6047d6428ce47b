"""One try at a task in a fresh scene, and what LIBERO's files would hold of it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from affordwire.data.controller import require_followed
from affordwire.data.demos import IMAGE_NOISE, REWORDED, Demo
from affordwire.errors import AffordwireError
from affordwire.noise import ImageNoise
from affordwire.scripted.choice import NoWayError
from affordwire.scripted.demonstrator import Recording, check_scriptable, demonstrate
from affordwire.scripted.takeover import Takeover
from affordwire.sim.episode import Episode
from affordwire.sim.robot import ARM_JOINTS, HAND_BODY
from affordwire.sim.scene import Scene
from affordwire.sim.world import World

FIRST_SCENE = 1_000_000
"""Demos take fresh scenes from this trial on, so `eval --fresh-scenes` never meets one."""


@dataclass(frozen=True)
class ScriptedDemo:
    """The content of a `demo_N` group."""

    arrays: dict[str, np.ndarray]
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Attempt:
    episode: Episode
    demo: ScriptedDemo | None = None
    """None if the script failed."""
    environment_name: str = ""
    """The name of LIBERO's class for the task."""
    refusal: str = ""
    """Why no scene of the task can succeed, if that is so."""


class Demonstrator:
    """Makes attempts, each of which follows from its episode alone. It keeps one world for all."""

    def __init__(self, takeover: Takeover | None = None) -> None:
        self._takeover = takeover
        self._world: World | None = None

    def __call__(self, episode: Episode) -> Attempt:
        try:
            world = self._start(episode)
            check_scriptable(world.environment)
        except AffordwireError as error:
            return Attempt(episode, refusal=str(error))
        random = np.random.default_rng([episode.seed, episode.trial - FIRST_SCENE])
        if self._takeover:
            with suppress(NoWayError):
                self._takeover.lead_in(world, random)
            if world.environment.succeeded():  # There is nothing to put right.
                world.start(episode)
        recording = demonstrate(world, random)
        demo = _describe(recording, world) if recording and _is_followed(recording, world) else None
        return Attempt(episode, demo, type(world.environment.stock).__name__)

    def identify(self, demo: ScriptedDemo, episodes: Sequence[Episode]) -> Episode | None:
        """The first of `episodes` that starts as `demo` does."""
        first = demo.arrays["states"][0]
        starts = ((episode, self._start(episode).snapshot()) for episode in episodes)
        return next((e for e, start in starts if np.allclose(start, first, atol=1e-6)), None)

    def _start(self, episode: Episode) -> World:
        rendering = self._takeover.rendering if self._takeover else None
        self._world = self._world or World(episode.task, rendering)
        self._world.start(episode)
        return self._world


def _is_followed(recording: Recording, world: World) -> bool:
    """An arm whose elbow has locked does not go where it is told, and `prepare` refuses that."""
    try:
        require_followed(Demo(recording.states, recording.actions, Scene(world.model)), "it")
    except AffordwireError:
        return False
    return True


def _describe(recording: Recording, world: World) -> ScriptedDemo:
    states, count = recording.states, len(recording.states)
    scene, observed = Scene(world.model), []
    hand = scene.data.body(HAND_BODY)
    for state in [*states[1:], recording.final_state]:  # As in LIBERO, obs[t] follows actions[t].
        scene.restore(state)
        xyzw = hand.xquat[[1, 2, 3, 0]]
        observed.append(np.concatenate([scene.state(), xyzw, scene.data.qpos[:ARM_JOINTS]]))
    position, rotation, fingers, quaternion, joints = np.split(observed, [3, 6, 8, 12], axis=1)
    last = (np.arange(count) == count - 1).astype(np.uint8)
    arrays = {
        "states": states,
        "actions": recording.actions,
        "rewards": last,
        "dones": last,
        "robot_states": np.hstack([fingers, position, quaternion]),
        "obs/ee_pos": position,
        "obs/ee_ori": rotation,
        "obs/ee_states": np.hstack([position, rotation]),
        "obs/gripper_states": fingers,
        "obs/joint_states": joints,
    }
    xml = world.environment.xml
    attributes = {"num_samples": count, "model_file": xml, "init_state": states[0]}
    varied = world.environment.appearance
    if varied.instruction:
        attributes[REWORDED] = varied.instruction
    if isinstance(varied.noise, ImageNoise):
        attributes[IMAGE_NOISE] = json.dumps(asdict(varied.noise))
    return ScriptedDemo(arrays, attributes)
