"""Questions about a demo's contacts: what the gripper handled, when, and where it was put."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from affordwire.sim.replay import Replay

FLICKER = 8
"""Contacts at most this many frames apart belong to one bout."""
LASTING = 5
"""Frames of contact below which a bout is a brush."""
CARRIED_METRES = 0.06
"""How far a loose object must go for a bout to be more than a bump."""
OPERATED_METRES, OPERATED_RADIANS = 0.02, 0.25
"""The same for a drawer, and for a door or knob."""
LIFTED_METRES, AIRBORNE = 0.02, 3
"""How high a held object must rise, and for how many frames touch nothing, to count as lifted."""
FALL = 15
"""Frames after its release in which an object lands."""

Rows = Bool[np.ndarray, " contact"]


@dataclass(frozen=True)
class Touch:
    frame: int
    body: int
    point: Float[np.ndarray, "3"]


@dataclass(frozen=True)
class Bout:
    """The frames in which the gripper touches one movable thing, with only flicker between."""

    mover: int
    frames: Int[np.ndarray, " frame"]


class Contacts:
    """A replay's contacts with anything but the robot, as "this" body touching an "other"."""

    def __init__(self, replay: Replay) -> None:
        self._replay, bodies = replay, replay.bodies
        outside = ~np.array([body.robot for body in bodies])[replay.pairs[:, 1]]
        self._frames, self._points = replay.frames[outside], replay.points[outside]
        this, self._other = replay.pairs[outside].T
        mover = np.array([body.mover for body in bodies])
        self._this_mover, self._other_mover = mover[this], mover[self._other]
        self._by_gripper = np.array([body.gripper for body in bodies])[this]
        self._finger = np.array([body.finger for body in bodies])[this]
        # A thing is a rigid piece: a stove's base and burner are one, and its knob another.
        things = [(body.instance or body.name, body.mover) for body in bodies]
        self._thing_of = np.array([things.index(thing) for thing in things])
        self._other_thing = self._thing_of[self._other]

    def lasting_bouts(self) -> list[Bout]:
        return [
            Bout(mover, frames)
            for mover in sorted(set(self._other_mover[self._by_gripper].tolist()) - {0})
            for frames in _runs(self._frames[self._gripped(mover)], FLICKER)
            if len(frames) >= LASTING
        ]

    def moves(self, bout: Bout) -> bool:
        positions = self._replay.positions[bout.frames, bout.mover]
        turns = self._replay.quaternions[bout.frames, bout.mover]
        distance = np.linalg.norm(positions - positions[0], axis=1).max()
        if self._replay.bodies[bout.mover].free:
            return distance >= CARRIED_METRES
        return distance >= OPERATED_METRES or abs(turns @ turns[0]).min() <= np.cos(
            OPERATED_RADIANS / 2
        )

    def first_touch(self, bout: Bout) -> Touch:
        return self._touch(self._gripped(bout.mover), bout.frames[0])

    def landing(self, bout: Bout) -> Touch | None:
        """Where a lifted object first meets the thing that it is left on. None if not lifted."""
        supported = self._this_mover == bout.mover
        height = self._replay.positions[bout.frames, bout.mover, 2]
        airborne = np.setdiff1d(
            bout.frames[height > height[0] + LIFTED_METRES], self._frames[supported]
        )
        if not self._replay.bodies[bout.mover].free or len(airborne) < AIRBORNE:
            return None
        release = bout.frames[-1]
        met = supported & (self._frames > airborne[0]) & (self._frames <= release + FALL)
        resting = met & (self._frames >= release - AIRBORNE)
        elsewhere = resting & ~np.isin(self._other_thing, self._origins(bout))
        if not resting.any():
            return None
        met &= self._other_thing == _commonest(
            self._other_thing[elsewhere if elsewhere.any() else resting]
        )
        return self._touch(met, _runs(self._frames[met], FLICKER)[-1][0])

    def changes_support(self, bout: Bout) -> bool:
        landing = self.landing(bout)
        return landing is not None and self._thing_of[landing.body] not in self._origins(bout)

    def grasp_frame(self, bout: Bout, landing: Touch) -> int:
        """When both fingers closed on the object, for the lift that took it to its landing."""
        at_origin = (self._this_mover == bout.mover) & np.isin(
            self._other_thing, self._origins(bout)
        )
        lift = self._frames[at_origin & (self._frames < landing.frame)].max(initial=bout.frames[0])
        fingers = (self._frames[self._gripped(bout.mover) & (self._finger == k)] for k in (0, 1))
        pinches = _runs(np.intersect1d(*fingers), gap=2)
        return int(next((run[0] for run in pinches if run[0] <= lift <= run[-1]), lift + 1))

    def _gripped(self, mover: int) -> Rows:
        return self._by_gripper & (self._other_mover == mover)

    def _origins(self, bout: Bout) -> np.ndarray:
        """The things that the object rested on as the bout began."""
        just_before = (self._frames <= bout.frames[0]) & (self._frames > bout.frames[0] - LASTING)
        return self._other_thing[(self._this_mover == bout.mover) & just_before]

    def _touch(self, rows: Rows, frame: int) -> Touch:
        rows = rows & (self._frames == frame)
        body = _commonest(self._other[rows])
        return Touch(int(frame), body, self._points[rows & (self._other == body)].mean(axis=0))


def _runs(frames: Int[np.ndarray, " n"], gap: int) -> list[np.ndarray]:
    frames = np.unique(frames)
    return np.split(frames, np.flatnonzero(np.diff(frames) > gap) + 1) if len(frames) else []


def _commonest(numbers: Int[np.ndarray, " n"]) -> int:
    return int(np.bincount(numbers).argmax())
