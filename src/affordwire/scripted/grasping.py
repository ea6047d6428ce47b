"""Finding grasps from one side, by trying the open hand at each cell of a height map."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float, Int

from affordwire.scripted.height_map import ABYSS, height_map
from affordwire.scripted.poses import HAND_DOWN, UNTURNED, UP, Point, Pose, Rotation, rotation
from affordwire.scripted.shapes import link_corners
from affordwire.sim.environment import Environment

CELL = 0.005
"""The side of the height map's cells, in metres."""
HALF_WIDTH = 64
"""Cells from the map's centre to its edge. The map is flat: a cell is one index, row by row."""
OFFSETS = CELL * (
    np.mgrid[: 2 * HALF_WIDTH + 1, : 2 * HALF_WIDTH + 1].reshape(2, -1).T - HALF_WIDTH
)
RADIUS = 0.2
"""Metres from the map's centre within which an object is grasped, and from which it is seen."""
YAWS = np.radians(np.arange(-90, 91, 15))
"""The hand's turns about its own axis. From above and at zero, the fingers close along y."""
GRASPS_PER_YAW, SPACING = 3, 0.05

# The open Panda hand, in metres from its grip site: across the fingers' travel, then along it.
Extent = tuple[tuple[float, float], tuple[float, float]]
BETWEEN_FINGERS = (0.0, 0.008), (0.0, 0.032)
FINGERS = (0.0, 0.013), (0.036, 0.056)
PALM = (0.0, 0.022), (0.0, 0.1)
TIPS_BELOW, PALM_ABOVE = 0.011, 0.03
DEEPEST, SHALLOWEST = 0.022, -0.005
"""How far below an object's top the grip site may go, in metres."""


@dataclass(frozen=True)
class Grasp:
    pose: Pose
    width: float
    """Metres between the fingers, once they have closed."""
    cost: float = 0.0


def find_grasps(
    environment: Environment,
    body: int,
    view: Rotation = UNTURNED,
    yaws: Float[np.ndarray, " yaw"] = YAWS,
    near: Point | None = None,
    radius: float = RADIUS,
) -> list[Grasp]:
    """Grasps of `body`, the best first: deep, centred, square and close to `near`.

    Args:
        environment: The scene.
        body: A loose object, or a drawer, door or knob.
        view: Leans the hand from the vertical.
        yaws: The hand's turns about its own axis to try.
        near: The point to grasp, if not the centre of mass.
        radius: Metres from that point within which to look.
    """
    centre = (environment.data.xipos[body] if near is None else near) @ view
    places = centre[:2] + OFFSETS
    heights, bodies = np.full(len(places), ABYSS), np.zeros(len(places), int)

    def look_at(cells: np.ndarray) -> None:
        heights[cells], bodies[cells] = height_map(
            environment, places[cells], centre[2] + RADIUS, view
        )

    # Rays are slow, so they are cast at the body, and then only where the hand could come.
    outline = (link_corners(environment, body) @ view)[:, :2]
    central = ((outline.min(axis=0) <= places) & (places <= outline.max(axis=0))).all(axis=1)
    central &= np.hypot(*OFFSETS.T) < radius
    look_at(central)
    cells = np.flatnonzero(bodies == body)
    reachable = np.zeros(len(places), bool)
    reachable[cells[:, None] + _swept_cells(tuple(yaws))] = True
    look_at(reachable & ~central)

    grasps = []
    for yaw in yaws:
        costs, grip_heights, widths = _try_yaw(heights, bodies == body, cells, yaw)
        turn = view @ rotation(yaw * UP) @ HAND_DOWN
        for best in _cheapest_apart(costs, places[cells]):
            position = view @ [*places[cells[best]], grip_heights[best]]
            grasps.append(Grasp(Pose(position, turn), widths[best], costs[best]))
    return sorted(grasps, key=lambda grasp: grasp.cost)


def _try_yaw(
    heights: np.ndarray, own: np.ndarray, cells: Int[np.ndarray, " n"], yaw: float
) -> Float[np.ndarray, "3 n"]:
    """The cost of a grasp at each of `cells`, how low the grip site gets there, and its width."""

    def highest_under(part: Extent) -> np.ndarray:
        return heights[np.unique(_footprint(part, yaw)[0])[:, None] + cells].max(axis=0)

    steps, along = _footprint(BETWEEN_FINGERS, yaw)
    between = steps[:, None] + cells
    top = np.where(own[between], heights[between], ABYSS).max(axis=0)
    height = np.maximum(highest_under(FINGERS) + TIPS_BELOW, top - DEEPEST)
    height = np.maximum(height, highest_under(PALM) - PALM_ABOVE)

    gripped = heights[between] > height - 0.008
    low = np.where(gripped, along[:, None], 1).min(axis=0)
    high = np.where(gripped, along[:, None], -1).max(axis=0)
    x, y = OFFSETS[cells].T
    cost = np.hypot(x, y) + abs(low + high) + 0.5 * (high - low) + 2 * (height - top)
    cost += 0.015 * abs(yaw) - 0.1 * y  # Of like grasps, always take the same one.
    cost[(top - height < SHALLOWEST) | (gripped & ~own[between]).any(axis=0)] = np.inf
    return np.stack([cost, height, high - low])


def _cheapest_apart(costs: np.ndarray, places: Float[np.ndarray, "n 2"]) -> list[int]:
    chosen: list[int] = []
    while len(chosen) < GRASPS_PER_YAW and np.isfinite(costs).any():
        chosen.append(int(costs.argmin()))
        costs = np.where(np.hypot(*(places - places[chosen[-1]]).T) < SPACING, np.inf, costs)
    return chosen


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
