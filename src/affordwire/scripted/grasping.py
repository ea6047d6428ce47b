"""Choosing a grasp from above, on a height map of the scene's collision shapes."""

from dataclasses import dataclass

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.sim.robot import ROBOT_BODY

CELL = 0.005
COLLISION_SHAPES = np.array([1, 0, 0, 0, 0, 0], np.uint8)

# The open Panda hand, in metres from its grip site: across the fingers' travel, then along it.
BETWEEN_FINGERS = (0, 0.008), (0, 0.032)
FINGERS = (0, 0.013), (0.036, 0.056)
PALM = (0, 0.022), (0, 0.1)
TIPS_BELOW, PALM_ABOVE = 0.011, 0.03
DEEPEST, SHALLOWEST = 0.022, -0.005


@dataclass(frozen=True)
class Grasp:
    position: Float[np.ndarray, "3"]
    yaw: float
    """The hand's turn about the vertical. At zero the fingers close along the world's y."""


def heights(
    model: mujoco.MjModel, data: mujoco.MjData, places: Float[np.ndarray, "n 2"], ignored: int = -1
) -> tuple[Float[np.ndarray, " n"], np.ndarray]:
    """The top surface at each place, and its moving body. The robot and `ignored` do not count."""
    roots = model.body_rootid[model.geom_bodyid]
    alpha = model.geom_rgba[:, 3].copy()  # Rays pass through what is transparent.
    model.geom_rgba[:, 3] = (roots != model.body(ROBOT_BODY).id) & (roots != ignored)
    ceiling = data.body(ROBOT_BODY).xpos[2] + 0.7
    down, geom = np.array([0, 0, -1.0]), np.zeros(1, np.int32)
    tops, bodies = np.zeros(len(places)), np.zeros(len(places), int)
    for row, (x, y) in enumerate(places):
        drop = mujoco.mj_ray(model, data, (x, y, ceiling), down, COLLISION_SHAPES, 1, -1, geom)
        if drop >= 0:
            tops[row], bodies[row] = ceiling - drop, model.body_weldid[model.geom_bodyid[geom[0]]]
    model.geom_rgba[:, 3] = alpha
    return tops, bodies


def choose_grasp(
    model: mujoco.MjModel, data: mujoco.MjData, body: int, yaws: Float[np.ndarray, " yaw"]
) -> Grasp | None:
    """The deep, centred and square grasp of `body` that is nearest its centre of mass."""
    centre, reach = data.xipos[body], round(0.17 / CELL)
    grid = np.mgrid[-reach : reach + 1, -reach : reach + 1].transpose(1, 2, 0)
    tops, bodies = heights(model, data, centre[:2] + CELL * grid.reshape(-1, 2))
    tops, own = tops.reshape(grid.shape[:2]), (bodies == body).reshape(grid.shape[:2])
    near = np.hypot(*grid.T).T * CELL < 0.062
    spots = np.argwhere(own & near)

    def under(part: tuple, yaw: float) -> tuple[tuple, np.ndarray]:
        """The cells under a part of the hand at every spot, and their offsets along its travel."""
        across, along = (
            np.linspace(low, high, round((high - low) / CELL) + 2) for low, high in part
        )
        a, b = (offset.ravel() for offset in np.meshgrid([*-across, *across], [*-along, *along]))
        turned = np.stack([a * np.cos(yaw) - b * np.sin(yaw), a * np.sin(yaw) + b * np.cos(yaw)])
        return tuple(spots.T[..., None] + np.round(turned / CELL).astype(int)[:, None]), b

    best, least = None, np.inf
    for yaw in yaws if len(spots) else []:
        between, along = under(BETWEEN_FINGERS, yaw)
        top = np.where(own[between], tops[between], -np.inf).max(axis=1)
        z = np.maximum(tops[under(FINGERS, yaw)[0]].max(axis=1) + TIPS_BELOW, top - DEEPEST)
        z = np.maximum(z, tops[under(PALM, yaw)[0]].max(axis=1) - PALM_ABOVE)
        gripped = tops[between] > z[:, None] - 0.008
        low, high = (
            np.where(gripped, along, 1).min(axis=1),
            np.where(gripped, along, -1).max(axis=1),
        )
        offsets = (spots - reach) * CELL
        cost = np.hypot(*offsets.T) + abs(low + high) + 0.5 * (high - low) + 2 * (z - top)
        cost += 0.015 * abs(yaw) - 0.1 * offsets[:, 1]  # Of like grasps, always take the same one.
        cost[(top - z < SHALLOWEST) | (gripped & ~own[between]).any(axis=1)] = np.inf
        if cost.min() < least:
            least, spot = cost.min(), cost.argmin()
            best = Grasp(np.array([*centre[:2] + offsets[spot], z[spot]]), float(yaw))
    return best
