"""Why an episode failed, told from what the gripper did to each thing in the scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

Cause = Literal["no-contact", "wrong-object", "missed-grasp", "dropped", "misplaced", "unfinished"]
CAUSES: dict[Cause, str] = {
    "no-contact": "The gripper made lasting contact with no object.",
    "wrong-object": "It handled something that the goal does not ask it to move.",
    "missed-grasp": "It touched the right thing, but never lifted or worked it.",
    "dropped": "It lifted the right object, and lost it on the way.",
    "misplaced": "It put the right object down where the goal does not hold.",
    "unfinished": "It had made no mistake that stood, but did not complete the goal in time.",
}

LASTING, GAP = 4, 8
"""Contact lasts if it has this many steps, with at most that many between any two of them."""
AIRBORNE = 3
"""Steps in the gripper, touching nothing else, from which an object counts as lifted."""
PUSHED_METRES, UPRIGHT_COSINE = 0.05, 0.9
"""An object that stays upright and gets this much nearer to its destination was pushed there."""
NEAR_METRES, FALL_METRES = 0.15, 0.06
"""An object that is let go farther from its destination, and falls farther, was dropped."""
GRASP_METRES = 0.06, 0.06, 0.2
"""A gripper that closes this near to an object's base, along x, y and z, tried to grasp it."""
WORKED = 0.1
"""The share of its range through which a drawer, door or knob must move to count as worked."""


@dataclass(frozen=True)
class Part:
    """A rigid piece of the scene at each control step: a loose object, a drawer, a stove's base."""

    name: str
    """The BDDL instance that it belongs to."""
    touched: Bool[np.ndarray, " step"]
    pinched: Bool[np.ndarray, " step"]
    """Whether both fingers touch it."""
    supported: Bool[np.ndarray, " step"]
    """Whether anything but the robot holds it up."""
    position: Float[np.ndarray, "step 3"]
    tilt: Float[np.ndarray, " step"]
    """The cosine of its tilt from its first pose."""
    travel: float
    """The share of its range through which its hinge or slide moved. 0 without one."""

    @property
    def contacts(self) -> list[int]:
        """The first step of each lasting contact with the gripper."""
        steps = np.flatnonzero(self.touched)
        runs = np.split(steps, np.flatnonzero(np.diff(steps) > GAP) + 1)
        return [int(run[0]) for run in runs if len(run) >= LASTING]

    @property
    def carried(self) -> Bool[np.ndarray, " step"]:
        return self.pinched & ~self.supported

    @property
    def handled(self) -> bool:
        """Whether the gripper lifted or worked it, and did not just lean on it."""
        return bool(self.contacts) and (self.carried.sum() >= AIRBORNE or self.travel >= WORKED)


@dataclass(frozen=True)
class Condition:
    """One condition of the goal."""

    part: Part
    """What must be moved for it to hold."""
    met: bool
    """Whether it holds at the end."""
    destination: Float[np.ndarray, "3"] | None = None
    """Where the part must be put. None if it must be opened, closed or switched."""
    door: Part | None = None
    """The drawer or door that gives way to the destination."""


def touched_objects(parts: Sequence[Part]) -> tuple[str, ...]:
    """The objects with lasting contact, in the order of their first."""
    firsts = sorted((part.contacts[0], part.name) for part in parts if part.contacts)
    return tuple(dict.fromkeys(name for _, name in firsts))


def find_cause(
    parts: Sequence[Part],
    goal: Sequence[Condition],
    closing: Bool[np.ndarray, " step"],
    hand: Float[np.ndarray, "step 3"],
) -> Cause:
    """The first mistake that was not put right. `closing` is the gripper's command."""
    touched = [part for part in parts if part.contacts]
    if not touched:
        return "no-contact"
    asked = [part for condition in goal for part in (condition.part, condition.door) if part]
    others = [part for part in touched if not any(part is one for one in asked)]
    unmet = [condition for condition in goal if not condition.met]
    begun = sorted((one for one in unmet if one.part.contacts), key=lambda one: one.part.contacts)
    mistaken = [part for part in others if part.handled]
    if (mistaken or len(others) == len(touched)) and not any(one.part.handled for one in begun):
        strayed = min(part.contacts[0] for part in mistaken or others)
        if any(_tried(one.part, closing[:strayed], hand) for one in unmet):
            return "missed-grasp"  # An empty hand often goes on to the destination.
        beside = {part.name for part in others} & {part.name for part in asked}
        return "missed-grasp" if beside and not mistaken else "wrong-object"  # A missed handle.
    causes = (_cause_for(condition, closing) for condition in begun)
    return next((cause for cause in causes if cause != "unfinished"), "unfinished")


def _tried(part: Part, closing: Bool[np.ndarray, " step"], hand: np.ndarray) -> bool:
    """Whether the gripper closed at a part, well before the end of `closing`."""
    closes = np.flatnonzero(np.diff(closing[: -2 * GAP].astype(int)) > 0) + 1
    offsets = abs(hand[closes] - part.position[closes])
    return bool((offsets < GRASP_METRES).all(axis=1).any())


def _cause_for(condition: Condition, closing: Bool[np.ndarray, " step"]) -> Cause:
    part = condition.part
    if condition.destination is None:
        return "unfinished" if part.handled else "missed-grasp"
    distance = np.linalg.norm((part.position - condition.destination)[:, :2], axis=1)
    if not part.handled:
        pushed = distance[0] - distance.min() > PUSHED_METRES and part.tilt[-1] > UPRIGHT_COSINE
        if pushed:
            return "unfinished" if part.touched[-GAP:].any() else "misplaced"
        just_grasped = part.contacts[0] >= len(closing) - 2 * GAP and part.pinched[-1]
        return "unfinished" if just_grasped else "missed-grasp"

    # The release ends the last pinch in which the object was off the ground.
    airborne = np.flatnonzero(part.carried)[-1]
    if part.pinched[airborne:].all():
        return "unfinished"
    release = airborne + int(part.pinched[airborne:].argmin())
    fall = part.position[release - 1, 2] - part.position[release : release + 2 * GAP, 2].min()
    slipped = closing[release]
    if distance[release] > NEAR_METRES and (slipped or fall > FALL_METRES):
        return "dropped"
    return "dropped" if slipped and fall > FALL_METRES else "misplaced"
