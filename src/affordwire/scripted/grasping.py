"""Choosing a grasp from above, by trying the open hand at each cell of a height map."""

from dataclasses import dataclass
from functools import cache

import mujoco
import numpy as np
from jaxtyping import Float, Int

from affordwire.scripted.height_map import height_map

CELL = 0.005
"""The side of the height map's cells, in metres."""
HALF_WIDTH = 34
"""Cells from the map's centre to its edge. The map is flat: a cell is one index, row by row."""
OFFSETS = CELL * (
    np.mgrid[: 2 * HALF_WIDTH + 1, : 2 * HALF_WIDTH + 1].reshape(2, -1).T - HALF_WIDTH
)
CENTRAL = np.flatnonzero(np.hypot(*OFFSETS.T) < 0.062)
"""The cells near enough to an object's centre of mass to grasp it there."""

# The open Panda hand, in metres from its grip site: across the fingers' travel, then along it.
Extent = tuple[tuple[float, float], tuple[float, float]]
BETWEEN_FINGERS = (0.0, 0.008), (0.0, 0.032)
FINGERS = (0.0, 0.013), (0.036, 0.056)
PALM = (0.0, 0.022), (0.0, 0.1)
TIPS_BELOW, PALM_ABOVE = 0.011, 0.03
DEEPEST, SHALLOWEST = 0.022, -0.005
"""How far below an object's top the grip site may go, in metres."""


class NoGraspError(Exception):
    """The open hand fits nowhere round the object."""


@dataclass(frozen=True)
class Grasp:
    position: Float[np.ndarray, "3"]
    yaw: float
    """The hand's turn about the vertical. At zero the fingers close along the world's y."""


def choose_grasp(
    model: mujoco.MjModel, data: mujoco.MjData, body: int, yaws: Float[np.ndarray, " yaw"]
) -> Grasp:
    """The deep, centred and square grasp of `body` that is nearest its centre of mass.

    Raises:
        NoGraspError: If there is none at any of `yaws`.
    """
    places = data.xipos[body, :2] + OFFSETS
    heights, bodies = np.zeros(len(places)), np.zeros(len(places), int)
    heights[CENTRAL], bodies[CENTRAL] = height_map(model, data, places[CENTRAL])
    cells = CENTRAL[bodies[CENTRAL] == body]
    if not len(cells):
        raise NoGraspError

    # Rays are slow, so the rest are cast only where the hand could come.
    reachable = np.zeros(len(places), bool)
    reachable[cells[:, None] + _swept_cells(tuple(yaws))] = True
    reachable[CENTRAL] = False
    heights[reachable], bodies[reachable] = height_map(model, data, places[reachable])

    tried = np.array([_try_yaw(heights, bodies == body, cells, yaw) for yaw in yaws])
    costs, grip_heights = tried[:, 0], tried[:, 1]
    if costs.min() == np.inf:
        raise NoGraspError
    turn, cell = np.unravel_index(costs.argmin(), costs.shape)
    return Grasp(np.array([*places[cells[cell]], grip_heights[turn, cell]]), float(yaws[turn]))


def _try_yaw(
    heights: np.ndarray, own: np.ndarray, cells: Int[np.ndarray, " n"], yaw: float
) -> tuple[Float[np.ndarray, " n"], Float[np.ndarray, " n"]]:
    """The cost of a grasp at each of `cells`, and how low the grip site gets there."""

    def highest_under(part: Extent) -> np.ndarray:
        return heights[np.unique(_footprint(part, yaw)[0])[:, None] + cells].max(axis=0)

    steps, along = _footprint(BETWEEN_FINGERS, yaw)
    between = steps[:, None] + cells
    top = np.where(own[between], heights[between], -np.inf).max(axis=0)
    height = np.maximum(highest_under(FINGERS) + TIPS_BELOW, top - DEEPEST)
    height = np.maximum(height, highest_under(PALM) - PALM_ABOVE)

    gripped = heights[between] > height - 0.008
    low = np.where(gripped, along[:, None], 1).min(axis=0)
    high = np.where(gripped, along[:, None], -1).max(axis=0)
    x, y = OFFSETS[cells].T
    cost = np.hypot(x, y) + abs(low + high) + 0.5 * (high - low) + 2 * (height - top)
    cost += 0.015 * abs(yaw) - 0.1 * y  # Of like grasps, always take the same one.
    cost[(top - height < SHALLOWEST) | (gripped & ~own[between]).any(axis=0)] = np.inf
    return cost, height


@cache
def _footprint(part: Extent, yaw: float) -> tuple[Int[np.ndarray, " n"], Float[np.ndarray, " n"]]:
    """Points under a part of the hand: steps from its cell, and metres along the finger travel."""
    across, along = (np.linspace(low, high, round((high - low) / CELL) + 2) for low, high in part)
    a, b = (offset.ravel() for offset in np.meshgrid([*-across, *across], [*-along, *along]))
    turned = np.stack([a * np.cos(yaw) - b * np.sin(yaw), a * np.sin(yaw) + b * np.cos(yaw)])
    rows, columns = np.round(turned / CELL).astype(int)
    return rows * (2 * HALF_WIDTH + 1) + columns, b


@cache
def _swept_cells(yaws: tuple[float, ...]) -> Int[np.ndarray, " n"]:
    """The steps from the hand's cell to every cell under it, at any of `yaws`."""
    parts = BETWEEN_FINGERS, FINGERS, PALM
    return np.unique(np.concatenate([_footprint(part, yaw)[0] for part in parts for yaw in yaws]))
