"""The size and the axes of a rigid body, from its collision shapes."""

import numpy as np
from jaxtyping import Float, Int

from affordwire.scripted.poses import Rotation
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import solid_geoms
from affordwire.suites.variations.floor_plan import CUBE


def link_corners(environment: Environment, body: int) -> Float[np.ndarray, "corner 3"]:
    """The corners of the boxes round the shapes of a loose object, drawer, door or knob."""
    model, data, geoms = environment.model, environment.data, _geoms(environment, body)
    local = model.geom_aabb[geoms, None, :3] + CUBE * model.geom_aabb[geoms, None, 3:]
    turned = local @ data.geom_xmat[geoms].reshape(-1, 3, 3).mT
    return (turned + data.geom_xpos[geoms, None]).reshape(-1, 3)


def main_axes(environment: Environment, body: int) -> Rotation:
    """The axes of a body that is mostly one box. Those of any other are its frame's."""
    geoms = _geoms(environment, body)
    volumes = environment.model.geom_aabb[geoms, 3:].prod(axis=1)
    if volumes.max() > volumes.sum() / 2:
        return environment.data.geom_xmat[geoms[volumes.argmax()]].reshape(3, 3).copy()
    return environment.data.xmat[body].reshape(3, 3).copy()


def _geoms(environment: Environment, body: int) -> Int[np.ndarray, " geom"]:
    model = environment.model
    geoms = np.arange(model.ngeom)[solid_geoms(environment, model.body_rootid[body])]
    return geoms[model.body_weldid[model.geom_bodyid[geoms]] == body]
