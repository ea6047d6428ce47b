"""Telling an object that is put into a container from one that is stacked on another."""

from collections.abc import Iterator

import numpy as np

from affordwire.data.contacts import RESTING_FRAMES, BodyContacts, Contact
from affordwire.data.demos import Demo
from affordwire.data.stages import Stage
from affordwire.sim.replay import Replay
from affordwire.sim.scene import Scene

WALL_METRES = 0.02
"""How far a container's walls rise above what they hold, at least. A plate's rim is lower."""
BEARINGS = np.linspace(0, 2 * np.pi, 12, endpoint=False)
HORIZON = np.stack([np.cos(BEARINGS), np.sin(BEARINGS), np.zeros_like(BEARINGS)], axis=1)


def target_body(stage: Stage, replay: Replay, demo: Demo) -> int:
    """The body that names a stage's target.

    That is the body touched, unless an object is left on top of what a container already holds.
    Then it is the container, and of nested containers the innermost.
    """
    pile = list(_pile(replay, stage.rest)) if stage.rest else []
    if len(pile) > 1:
        demo.scene.restore(demo.states[min(pile[0].frame, len(demo.states) - 1)])
        walled = (contact.body for contact in pile if _surrounds(demo.scene, contact))
        return next(walled, stage.target.body)
    return stage.target.body


def _pile(replay: Replay, contact: Contact) -> Iterator[Contact]:
    """`contact`, and the contacts that bear it, down to the table or the floor."""
    seen = set()
    while (body := replay.bodies[contact.body]).instance and body.weld not in seen:
        yield contact
        if not body.free:
            return
        seen.add(body.weld)
        beneath = BodyContacts(replay, body.weld)
        links = beneath.supports(contact.frame - RESTING_FRAMES, contact.frame)
        if not links:
            return
        frames = beneath.frames_touching(links[0])
        contact = beneath.contact_with(links[0], int(frames[frames <= contact.frame][-1]))


def _surrounds(scene: Scene, contact: Contact) -> bool:
    """Whether the touched link has walls round the contact.

    Seen from just above the contact, walls fill over half the horizon. A convex body never does.
    """
    model, data = scene.model, scene.data
    same_root = model.body_rootid == model.body_rootid[contact.body]
    link = same_root & (model.body_weldid == model.body_weldid[contact.body])
    eye = contact.point + np.array([0, 0, WALL_METRES])
    geoms = np.flatnonzero(link[model.geom_bodyid] & (model.geom_contype > 0))

    # The slab test, of each ray against each geom's bounding box, in the geom's frame.
    rotations = data.geom_xmat[geoms].reshape(-1, 3, 3)
    centres, half_sizes = model.geom_aabb[geoms, :3], model.geom_aabb[geoms, 3:]
    origins = np.einsum("gi,gij->gj", eye - data.geom_xpos[geoms], rotations) - centres
    rays = np.einsum("ri,gij->rgj", HORIZON, rotations)
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = np.stack([(-half_sizes - origins) / rays, (half_sizes - origins) / rays])
    enters, leaves = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
    hidden = ((enters > 0) & (enters <= leaves)).any(axis=1)
    return bool(hidden.mean() > 0.5)
