"""What goes before a demo that shows a recovery: a mistake, or a policy's own attempt."""

from dataclasses import dataclass
from functools import cache
from itertools import count, islice, repeat

import numpy as np

import affordwire
from affordwire.conventions import GRIPPER_CLOSED, GRIPPER_OPEN, Rendering
from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Policy
from affordwire.scripted.arm import GAIN, Actions
from affordwire.scripted.demonstrator import script
from affordwire.sim.controller import ACTION_SCALE
from affordwire.sim.world import World

MISS = np.array([0.018, 0.018, 0.012, 0, 0, 0.15])
"""The spread of a mistake, in metres and radians."""
AT_A_GRASP, GOES_ON = 0.75, 0.55
"""The shares of takeovers at a grasp, not a release, and of those that come only after it."""
LATE_STEPS = 9, 28
GRIPPING_STEPS = 10


@dataclass(frozen=True)
class Takeover:
    """The demonstrator takes over at a grasp or a release, or a little after it."""

    policy: str | None = None
    """The checkpoint that acts until then. Without one, the demonstrator's own hand misses."""

    @property
    def rendering(self) -> Rendering | None:
        return _load(self.policy).rendering if self.policy else None

    def describe(self) -> str:
        return f"corrections of {_load(self.policy).fingerprint}" if self.policy else "mistakes"

    def lead_in(self, world: World, random: np.random.Generator) -> None:
        """Act in a world that has just started, up to the moment of the takeover."""
        grasps = sum(len(condition) > 2 for condition in world.environment.goal) or 1
        change = 2 * int(random.integers(grasps)) + (random.random() > AT_A_GRASP)
        delay = int(random.integers(*LATE_STEPS)) * (random.random() < GOES_ON)
        if self.policy:
            actions = _act(_load(self.policy), world, random)
        else:
            actions = _miss(world, change, random)
        grip, changes, last = GRIPPER_OPEN, 0, world.task.max_steps // 2
        for step, action in enumerate(actions):
            if action[-1] != grip:
                grip, changes = action[-1], changes + 1
                last = min(last, step + delay) if changes == change + 1 else last
            if step >= last or world.step(action):
                return


def _miss(world: World, change: int, random: np.random.Generator) -> Actions:
    """The script, with the hand off its mark before the gripper's change of that number.

    The hand then rises as if all had gone well.
    """
    offset = np.append(GAIN * random.normal(0, MISS) / ACTION_SCALE, 0)
    grip, changes = GRIPPER_OPEN, 0
    for action in script(world.environment, random):
        if action[-1] != grip:
            grip, changes = action[-1], changes + 1
        if changes > change:
            break
        yield np.clip(action + offset * (changes == change), -1, 1)
    still = np.append(np.zeros(6), grip)
    yield from islice(repeat(still), GRIPPING_STEPS if grip == GRIPPER_CLOSED else 4)
    yield from repeat(still + np.eye(7)[2])


def _act(policy: Policy, world: World, random: np.random.Generator) -> Actions:
    seed = int(random.integers(2**32))
    for query in count():
        seen = Observation(
            world.images(), world.instruction, world.state(), noise_key=(seed, query)
        )
        yield from policy.act_batch([seen])[0].actions[: policy.action_steps]


@cache
def _load(source: str) -> Policy:
    policy = affordwire.load(source, device="cpu")
    if policy.needs_oracle or policy.embodiment != Policy.embodiment:
        raise AffordwireError(f"{source} needs an oracle or another robot. Correct another policy.")
    return policy
