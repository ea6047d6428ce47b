"""The height of the scene's collision shapes, seen from above or from any other side."""

import mujoco
import numpy as np
from jaxtyping import Float, Int

from affordwire.scripted.poses import UNTURNED, Rotation
from affordwire.sim.environment import Environment
from affordwire.sim.robot import ROBOT_BODY

FIRST_GROUP = np.array([1, 0, 0, 0, 0, 0], np.uint8)
ABYSS = -10.0
"""The height over nothing."""


def height_map(
    environment: Environment,
    places: Float[np.ndarray, "n 2"],
    ceiling: float,
    view: Rotation = UNTURNED,
    ignored: int = -1,
) -> tuple[Float[np.ndarray, " n"], Int[np.ndarray, " n"]]:
    """The height of the top surface under `ceiling` at each (x, y), and the body it is welded to.

    Places and heights are in the frame whose axes are the columns of `view`. The robot and the
    object whose root body is `ignored` do not count.
    """
    model, data = environment.model, environment.data
    origins = np.column_stack([places, np.full(len(places), ceiling)]) @ view.T
    geoms, down = np.empty((len(places), 1), np.int32), -view[:, 2]

    roots, groups = model.body_rootid[model.geom_bodyid], model.geom_group.copy()
    solid = (model.geom_contype | model.geom_conaffinity) > 0
    model.geom_group[:] = ~solid | (roots == model.body(ROBOT_BODY).id) | (roots == ignored)
    alpha = model.geom_rgba[:, 3].copy()
    model.geom_rgba[:, 3] = 1  # Rays pass through what is transparent.
    depths = [
        mujoco.mj_ray(model, data, origin, down, FIRST_GROUP, 1, -1, geom)
        for origin, geom in zip(origins, geoms, strict=True)
    ]
    model.geom_group[:], model.geom_rgba[:, 3] = groups, alpha

    hit = geoms[:, 0] >= 0
    bodies = model.body_weldid[model.geom_bodyid[geoms[:, 0]]]
    return np.where(hit, ceiling - np.array(depths), ABYSS), np.where(hit, bodies, 0)
