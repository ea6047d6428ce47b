"""The height of the scene's collision shapes, seen from straight above."""

import mujoco
import numpy as np
from jaxtyping import Float, Int

from affordwire.sim.robot import ROBOT_BODY

COLLISION_GROUP = np.array([1, 0, 0, 0, 0, 0], np.uint8)
CEILING = 0.7
"""Metres above the robot's base from which rays are cast."""
DOWN = np.array([0, 0, -1.0])


def height_map(
    model: mujoco.MjModel, data: mujoco.MjData, places: Float[np.ndarray, "n 2"], ignored: int = -1
) -> tuple[Float[np.ndarray, " n"], Int[np.ndarray, " n"]]:
    """The height of the top surface at each (x, y), and the body that it is welded to.

    The robot and the object whose root body is `ignored` do not count. Both are 0 over nothing.
    """
    ceiling = data.body(ROBOT_BODY).xpos[2] + CEILING
    origins = np.column_stack([places, np.full(len(places), ceiling)])
    geoms = np.empty((len(places), 1), np.int32)

    roots = model.body_rootid[model.geom_bodyid]
    alpha = model.geom_rgba[:, 3].copy()  # Rays pass through what is transparent.
    model.geom_rgba[:, 3] = (roots != model.body(ROBOT_BODY).id) & (roots != ignored)
    depths = [
        mujoco.mj_ray(model, data, origin, DOWN, COLLISION_GROUP, 1, -1, geom)
        for origin, geom in zip(origins, geoms, strict=True)
    ]
    model.geom_rgba[:, 3] = alpha

    hit = geoms[:, 0] >= 0
    bodies = model.body_weldid[model.geom_bodyid[geoms[:, 0]]]
    return np.where(hit, ceiling - np.array(depths), 0), np.where(hit, bodies, 0)
