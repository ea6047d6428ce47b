"""The skill of putting an object on or in something."""

import numpy as np
from jaxtyping import Float

from affordwire.scripted.arm import Actions, Arm, Point
from affordwire.scripted.height_map import height_map

CLEARANCE = 0.045
"""Metres between a carried object and the highest thing on its way."""
PATH_POINTS = 20
NEIGHBOURS = np.mgrid[-1:2, -1:2].reshape(2, -1).T


def pick_and_place(arm: Arm, name: str, place: str) -> Actions:
    """Grasp the object `name`, carry it over what is in the way, and set it down on `place`."""
    environment = arm.environment
    model, data, body = environment.model, environment.data, environment.body(name)

    def surface(places: Float[np.ndarray, "n 2"]) -> Float[np.ndarray, " n"]:
        return height_map(model, data, places, ignored=body)[0]

    underside = surface(data.xpos[None, body, :2])[0]
    yield from arm.grasp(body)

    start, destination = arm.position, environment.position(place)[:2]
    overhang = start[2] - underside  # How far the object hangs below the hand.
    path = np.linspace(data.xpos[body, :2], destination, PATH_POINTS)[:, None] + 0.035 * NEIGHBOURS
    obstacles = surface(path.reshape(-1, 2)).reshape(PATH_POINTS, -1)
    cruising = obstacles.max() + overhang + CLEARANCE
    resting = surface(destination + 0.015 * NEIGHBOURS).max() + overhang
    arriving = max(obstacles[-1].max() + overhang + 0.015, resting + 0.03)

    def over_destination(height: float) -> Point:
        """Where the hand must be for the object to hang over its destination."""
        return np.array([*(destination + arm.position[:2] - data.xpos[body, :2]), height])

    yield from arm.move(np.array([*start[:2], cruising + 0.02]), tolerance=0.05)
    yield from arm.move(over_destination(cruising) + arm.noise(), tolerance=0.03)
    yield from arm.move(over_destination(arriving), tolerance=0.015)
    yield from arm.move(over_destination(resting + 0.002), tolerance=0.012)
    yield from arm.release()
