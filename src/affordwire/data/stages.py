"""Cutting a demo into stages, each with one target: the next thing that the gripper touches.

A held object counts as part of the gripper. Only contacts and motion decide, never the goal.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from affordwire.data.carries import (
    FLICKER_FRAMES,
    LASTING_FRAMES,
    MOVED_METRES,
    Carry,
    find_carries,
)
from affordwire.data.contacts import BodyContacts, Contact, Frames, runs, touched_bodies
from affordwire.sim.replay import Replay

OPERATED_METRES, OPERATED_RADIANS = 0.02, 0.25
"""How far a drawer must slide, or a door or knob turn, to count as moved."""
NUDGED_METRES = 0.03
"""How far a push must move an object that is later carried, for the grasp to be a new target."""
STILL_METRES = 0.01
"""A pushed object has stopped once it is this near to where it is then grasped."""


@dataclass(frozen=True)
class Stage:
    target: Contact
    end: int
    """The frame after its last. It begins where the previous stage ends."""
    rest: Contact | None = None
    """In a placing stage, where the object touches its support once it has settled."""


@dataclass(frozen=True)
class Manipulation:
    """One carry, push, pull or turn of a body, with the frames in which the gripper touches it."""

    body: BodyContacts
    frames: Frames
    moves: bool
    """Whether it moves the body far enough to be meant."""
    carry: Carry | None = None

    def stages(self) -> list[Stage]:
        touch = self.body.gripper_contact(int(self.frames[0]))
        if not (carry := self.carry):
            return [Stage(touch, int(self.frames[-1]) + 1)]
        return [
            Stage(touch, max(carry.grasp, touch.frame + 1)),
            Stage(carry.landing, max(carry.release, carry.landing.frame), carry.rest),
        ]


def find_stages(replay: Replay) -> list[Stage]:
    """The demo's stages in order; none if the gripper handles nothing. The last runs to the end."""
    manipulations = [found for body in touched_bodies(replay) for found in _manipulations(body)]
    wanted = [stage for found in _deliberate(manipulations) for stage in found.stages()]
    stages: list[Stage] = []
    for stage in reversed(wanted):  # Where two overlap, the later one keeps a frame at least.
        end = min(stage.end, stages[-1].end - 1) if stages else len(replay.positions)
        stages.append(replace(stage, end=end))
    return stages[::-1]


def _manipulations(body: BodyContacts) -> Iterator[Manipulation]:
    """Divide the gripper's contact with `body` into its carries, and the pushes between them."""
    touched, released = body.touched, 0

    def is_new(contact: Frames) -> bool:
        """A contact that lingers from a release may tip the object over, but is no push."""
        return not released or contact[0] >= released + FLICKER_FRAMES

    for carry in find_carries(body):
        before = touched[(touched >= released) & (touched <= carry.grasp)]
        *earlier, approach = runs(before, FLICKER_FRAMES)
        yield from (_push(body, frames, NUDGED_METRES) for frames in filter(is_new, earlier))
        if body.displacement(approach) >= NUDGED_METRES:
            if is_new(approach):
                yield Manipulation(body, _while_moving(body, approach), moves=True)
            approach = approach[-1:]
        carrying = (touched >= approach[0]) & (touched < carry.release)
        yield Manipulation(body, touched[carrying], moves=True, carry=carry)
        released = carry.release
    after = runs(touched[touched >= released], FLICKER_FRAMES)
    yield from (_push(body, frames, MOVED_METRES) for frames in filter(is_new, after))


def _while_moving(body: BodyContacts, frames: Frames) -> Frames:
    """`frames`, less those at the end in which the body has stopped."""
    distances = np.linalg.norm(body.offsets(frames, origin=int(frames[-1])), axis=1)
    return frames[frames <= frames[distances > STILL_METRES][-1]]


def _push(body: BodyContacts, frames: Frames, least_metres: float) -> Manipulation:
    """A contact that is no carry. A loose object must end `least_metres` from where it began."""
    if body.free:
        moves = body.displacement(frames) >= least_metres
    else:
        moves = body.travel(frames) >= OPERATED_METRES or body.turn(frames) >= OPERATED_RADIANS
    return Manipulation(body, frames, moves)


def _deliberate(manipulations: list[Manipulation]) -> list[Manipulation]:
    """Those that move something, less those made in passing during a carry or a longer one."""
    lasting = [found for found in manipulations if len(found.frames) >= LASTING_FRAMES]
    lasting.sort(key=lambda found: (found.carry is None, -len(found.frames)))
    chosen: list[Manipulation] = []
    for found in [found for found in lasting if found.moves] or lasting[:1]:
        frames = found.frames
        during = [(frames >= other.frames[0]) & (frames <= other.frames[-1]) for other in chosen]
        if np.sum(during) < len(frames) / 2:
            chosen.append(found)
    return sorted(chosen, key=lambda found: found.frames[0])
