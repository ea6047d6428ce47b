"""When an object is carried, and where each carry leaves it."""

from dataclasses import dataclass

import numpy as np

from affordwire.data.contacts import BodyContacts, Contact, Frames, runs

FLICKER_FRAMES = 8
"""Contacts at most this many frames apart are one contact."""
LASTING_FRAMES = 5
"""A contact, a release or a time in the air counts if it lasts this long."""
FALL_FRAMES = 15
"""An object comes to rest within this many frames of its release."""
MOVED_METRES = 0.06
"""How far a loose object must go to count as moved."""


@dataclass(frozen=True)
class Carry:
    """One grasp of an object that takes it somewhere."""

    grasp: int
    """The first frame in which it is held."""
    release: int
    """The frame after the last in which it is held."""
    landing: Contact
    """Where it first meets the link that it is left on."""
    rest: Contact
    """Where it touches that link once it has settled."""


def find_carries(body: BodyContacts) -> list[Carry]:
    """Each time that `body` is taken through the air, or from one support to another."""
    grasps = _grasps(body) if body.free else []
    next_grasps = [*(int(held[0]) for held in grasps[1:]), len(body.positions) + 1]
    carries = (
        _carry(body, held, settled=min(int(held[-1]) + FALL_FRAMES, next_grasp - 1))
        for held, next_grasp in zip(grasps, next_grasps, strict=False)
    )
    return [carry for carry in carries if carry]


def _grasps(body: BodyContacts) -> list[Frames]:
    """The frames of each grasp: both fingers are on the object, or only the gripper holds it up."""
    held = np.union1d(body.pinched, np.setdiff1d(body.touched, body.supported))
    let_go = np.setdiff1d(body.supported, held)
    rested = np.diff(np.searchsorted(let_go, held))
    grasps = np.split(held, np.flatnonzero(rested >= LASTING_FRAMES) + 1)
    return [frames for frames in grasps if len(frames) >= LASTING_FRAMES]


def _carry(body: BodyContacts, held: Frames, settled: int) -> Carry | None:
    grasp, release = int(held[0]), int(held[-1]) + 1
    origins = body.supports(0, grasp)
    destinations = body.supports(release - 1, settled)
    if not destinations:
        return None
    in_air = np.setdiff1d(np.arange(grasp, release), body.supported)
    flights = [run for run in runs(in_air) if len(run) >= LASTING_FRAMES]
    flown = bool(flights) and body.travel(held) >= MOVED_METRES
    if not flown and not set(origins).isdisjoint(destinations):
        return None

    link = destinations[0]
    met = body.frames_touching(link)
    met = met[(met >= (flights[0][0] if flights else grasp)) & (met <= settled)]
    landing = body.contact_with(link, _touchdown(body, met))
    return Carry(grasp, release, landing, rest=body.contact_with(link, int(met[-1])))


def _touchdown(body: BodyContacts, met: Frames) -> int:
    """The first frame of the last contact in `met`. Grazes on the way there are no part of it."""
    last = runs(met, FLICKER_FRAMES)[-1]
    touches = runs(last)
    from_rest = body.offsets(np.array([touch[-1] for touch in touches]), origin=int(last[-1]))
    arrived = np.linalg.norm(from_rest[:, :2], axis=1) < MOVED_METRES
    return int(touches[arrived.argmax()][0])
