"""One movable body's contacts over a demo: when the gripper has it, and what it rests on."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float, Int

from affordwire.sim.replay import Replay

RESTING_FRAMES = 3
"""How many frames are read to tell what a body rests on, as resting contacts flicker."""

Frames = Int[np.ndarray, " _"]


@dataclass(frozen=True)
class Contact:
    """A point on `body`, in the world frame, where something touched it in `frame`."""

    frame: int
    body: int
    point: Float[np.ndarray, "3"]


class BodyContacts:
    """The contacts of one loose object, drawer, door or knob.

    What it touches is told apart by link, which is a rigid piece of the scene: a stove's base and
    burner are one link, and its knob is another.

    Attributes:
        touched: The frames in which the gripper touches it.
        pinched: The frames in which both fingers do.
        supported: The frames in which something other than the robot holds it up.
    """

    def __init__(self, replay: Replay, weld: int) -> None:
        bodies = replay.bodies
        self.weld, self.free = weld, bodies[weld].free
        self.positions, self.quaternions = replay.positions[:, weld], replay.quaternions[:, weld]
        links = [(body.instance or body.name, body.weld) for body in bodies]
        self._link_of = np.array([links.index(link) for link in links])

        own = np.array([body.weld == weld for body in bodies])
        rows = np.flatnonzero(own[replay.pairs[:, 0]])
        self._frames, self._points = replay.frames[rows], replay.points[rows]
        self._own, self._other = replay.pairs[rows].T
        self._link = self._link_of[self._other]
        self._by_gripper = np.array([body.gripper for body in bodies])[self._other]
        by_robot = np.array([body.robot for body in bodies])[self._other]
        self._supports = replay.supported[rows] & ~by_robot

        on_finger = (np.array([body.finger == side for body in bodies]) for side in (0, 1))
        self.touched = np.unique(self._frames[self._by_gripper])
        self.pinched = np.intersect1d(*(self._frames[on[self._other]] for on in on_finger))
        self.supported = np.unique(self._frames[self._supports])

    def gripper_contact(self, frame: int) -> Contact:
        """Where the gripper touches this body, in one of the `touched` frames."""
        return self._contact(self._by_gripper, frame, self._own)

    def contact_with(self, link: int, frame: int) -> Contact:
        """Where this body touches `link`, in one of the `frames_touching` it."""
        return self._contact(self._link == link, frame, self._other)

    def frames_touching(self, link: int) -> Frames:
        return np.unique(self._frames[self._link == link])

    def supports(self, first: int, last: int) -> list[int]:
        """The links that it steadily rests on when it is last supported between two frames.

        The one nearest its foot comes first, as it only leans on the others. Its foot is under its
        centre, at the height of its lowest support.
        """
        rows = self._supports & (self._frames >= first) & (self._frames <= last)
        if not rows.any():
            return []
        frame = self._frames[rows].max()
        rows &= self._frames > frame - RESTING_FRAMES
        centre = self.positions.take(frame, axis=0, mode="clip")
        foot = np.array([*centre[:2], self._points[rows, 2].min()])
        durations, distances = {}, {}
        for link in np.unique(self._link[rows]).tolist():
            on_link = rows & (self._link == link)
            durations[link] = len(np.unique(self._frames[on_link]))
            distances[link] = float(np.linalg.norm(self._points[on_link].mean(axis=0) - foot))
        steady = [link for link in durations if durations[link] > max(durations.values()) / 2]
        return sorted(steady, key=lambda link: distances[link])

    def offsets(self, frames: Frames, origin: int) -> Float[np.ndarray, "_ 3"]:
        """Where it is in each of `frames`, in metres from where it is in frame `origin`."""
        positions = self.positions.take(np.append(origin, frames), axis=0, mode="clip")
        return positions[1:] - positions[0]

    def travel(self, frames: Frames) -> float:
        """The farthest that it gets, in metres, from where it is in the first of `frames`."""
        return float(np.linalg.norm(self.offsets(frames, int(frames[0])), axis=1).max())

    def displacement(self, frames: Frames) -> float:
        """The distance in metres between its places in the first and the last of `frames`."""
        return self.travel(frames[[0, -1]])

    def turn(self, frames: Frames) -> float:
        """How far it turns, in radians, from how it lies in the first of `frames`."""
        quaternions = self.quaternions[frames]
        return float(2 * np.arccos(min(1, abs(quaternions @ quaternions[0]).min())))

    def _contact(
        self, rows: Bool[np.ndarray, " contact"], frame: int, bodies: Int[np.ndarray, " contact"]
    ) -> Contact:
        rows = rows & (self._frames == frame)
        body = int(np.bincount(bodies[rows]).argmax())
        return Contact(int(frame), body, self._points[rows & (bodies == body)].mean(axis=0))


def touched_bodies(replay: Replay) -> list[BodyContacts]:
    """Each movable body that the gripper touches."""
    gripper = np.array([body.gripper for body in replay.bodies])
    others = [replay.bodies[i] for i in np.unique(replay.pairs[gripper[replay.pairs[:, 0]], 1])]
    welds = {body.weld for body in others if not body.robot} - {0}
    return [BodyContacts(replay, weld) for weld in sorted(welds)]


def runs(frames: Frames, gap: int = 1) -> list[Frames]:
    """Split sorted frame numbers wherever two are more than `gap` apart."""
    cuts = [0, *np.flatnonzero(np.diff(frames) > gap) + 1, len(frames)]
    return [frames[start:stop] for start, stop in pairwise(cuts) if stop > start]
