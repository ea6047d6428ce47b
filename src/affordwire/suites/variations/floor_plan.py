"""A scene from above: where each thing stands, and its convex footprint."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from jaxtyping import Bool, Float

from affordwire.sim.environment import Environment
from affordwire.sim.oracle import solid_geoms

SIDES = 16
ANGLES = np.arange(SIDES) * 2 * np.pi / SIDES
DIRECTIONS = np.stack([np.cos(ANGLES), np.sin(ANGLES)])
CUBE = np.array(list(product((-1, 1), repeat=3)))

Footprint = Float[np.ndarray, "*batch side"]
"""How far a shape reaches in each of `DIRECTIONS`: its support function."""


@dataclass(frozen=True)
class Rule:
    """A test of where some things stand. It answers for a batch of places at once."""

    names: tuple[str, ...]
    holds: Callable[[], Bool[np.ndarray, "*batch"] | np.bool_ | bool]


class FloorPlan:
    """The objects and fixtures where they stand now, plus a trial shift for each stack."""

    def __init__(self, environment: Environment) -> None:
        problem = environment.problem
        things = [name for name in problem.places if name in environment.stock.obj_body_id]
        self.objects = [name for name in things if name in dict(problem.objects)]
        self.fixtures = [name for name in things if name not in self.objects]
        self.corners = {name: corners(environment, environment.body(name)) for name in things}
        self.starts = {name: environment.position(name)[:2] for name in things}
        self._footprints = {name: footprint(self.corners[name]) for name in things}
        self.bases = {name: name for name in things}
        """The lowest object of the stack that each thing is in."""
        for name in self.objects:
            while (below := problem.owner(problem.places[self.bases[name]])) in self.objects:
                self.bases[name] = below
        self.shifts = {name: np.zeros(2) for name in things}
        """Metres in x and y, by base. One base at a time may have a batch of them."""
        self.strictness = 1.0
        """The share of the wanted free room that is asked for. It falls in a crowded scene."""

    def position(self, name: str) -> Float[np.ndarray, "*batch 2"]:
        return self.starts[name] + self.shifts[self.bases[name]]

    def footprint(self, name: str) -> Footprint:
        return self._footprints[name] + self.shifts[self.bases[name]] @ DIRECTIONS

    def distance(self, first: str, second: str) -> Float[np.ndarray, "*batch"] | float:
        """Between two things' centres."""
        return np.linalg.norm(self.position(first) - self.position(second), axis=-1)

    def gap(self, first: str, second: str) -> Float[np.ndarray, "*batch"] | float:
        """Between two things' edges."""
        return gap(self.footprint(first), self.footprint(second))


def footprint(points: Float[np.ndarray, "point 3"]) -> Footprint:
    return (points[:, :2] @ DIRECTIONS).max(axis=0)


def gap(first: Footprint, second: Footprint) -> Float[np.ndarray, "*batch"] | float:
    """The free width between two footprints, in metres. It is negative if they overlap."""
    return -(first + np.roll(second, SIDES // 2, axis=-1)).min(axis=-1)


def corners(environment: Environment, root: int) -> Float[np.ndarray, "point 3"]:
    """A thing's origin, and the corners of a box around each of its solid geoms."""
    model, data, geoms = environment.model, environment.data, solid_geoms(environment, root)
    local = model.geom_aabb[geoms, None, :3] + model.geom_aabb[geoms, None, 3:] * CUBE
    turned = np.einsum("gij,gcj->gci", data.geom_xmat[geoms].reshape(-1, 3, 3), local)
    return np.vstack([data.xpos[root], *(data.geom_xpos[geoms, None] + turned)])


def region_corners(environment: Environment, region: str) -> Float[np.ndarray, "8 3"]:
    site = environment.data.site(region)
    return site.xpos + (environment.model.site(region).size * CUBE) @ site.xmat.reshape(3, 3).T
