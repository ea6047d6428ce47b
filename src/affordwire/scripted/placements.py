"""Where and how an object can rest so that it is on or in its place."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from jaxtyping import Float

from affordwire.scripted.height_map import height_map
from affordwire.scripted.joints import Joint
from affordwire.scripted.poses import (
    UNTURNED,
    UP,
    Point,
    Pose,
    Rotation,
    angle_from_vertical,
    level,
    rotation,
    tilt,
    unit,
)
from affordwire.scripted.preview import FAR, Preview
from affordwire.scripted.shapes import link_corners, main_axes
from affordwire.sim.environment import Environment
from affordwire.sim.problem import PLACING

SHARES = np.array([0, -0.25, 0.25, -0.45, 0.45, -0.65, 0.65, -0.85, 0.85])
"""Where a region is tried along each of its sides, as shares of the way from centre to edge."""
HOVER = 0.03
"""Metres over the surface at which an object must be free, before it is lowered."""
ENTRY = np.arange(0.02, 0.25, 0.02)
"""Metres along the way in at which an object must be free."""
GRAZING = -0.003
"""The clearance down to which an object that is lowered slips past an edge."""
SLANT, LEAN = np.radians([15, 21])
MOST_PLACEMENTS, CENTRAL_SPOTS, LOWERING_STEPS = 8, 25, 14
DROP, DROP_UNDER_ROOF = 0.035, 0.002


@dataclass(frozen=True)
class Placement:
    pose: Pose
    """The object's, at rest."""
    entry: Point
    """The direction from which it comes: from above, or from an open side."""
    exact: bool
    """Whether its rotation matters."""
    highest_drop: float
    """Metres that it may fall to get there."""

    @property
    def from_above(self) -> bool:
        return bool(self.entry[2])


class Destination:
    """The region or the object `place`, as somewhere to put the object `name`."""

    def __init__(self, environment: Environment, name: str, place: str) -> None:
        self._environment, self._preview = environment, Preview(environment)
        self._name, self._place, self._body = name, place, environment.body(name)
        self._start = Pose.of(environment.data.body(self._body))
        self._corners = link_corners(environment, self._body) - self._start.position
        self._centre = environment.position(place)
        if environment.has_drawer(place):  # What is lowered into a drawer wedges it wide open.
            drawer = Joint(environment, place)
            self._preview.data.joint(drawer.id).qpos = drawer.open
            self._centre += drawer.motion(drawer.open).position
        axes, size, self._hover = UNTURNED, np.zeros(3), 2 * HOVER
        if place in environment.problem.regions:
            axes = environment.data.site(place).xmat.reshape(3, 3)
            size, self._hover = environment.model.site(place).size, HOVER
        *sides, upright = np.argsort(abs(axes[2]))
        self._sides, self._half_sides = axes.T[sides], size[sides]
        self._is_container = size[upright] > 0.025
        self._ceiling = self._centre[2] + (size[upright] / 2 if self._is_container else 0.1)

    def placements(self) -> Iterator[list[Placement]]:
        """For each way to turn the object, the least turned first, the best places for it."""
        for turn, exact, piled in self._ways():
            found: list[Placement] = []
            for hovering in self._roomiest(turn, piled):
                if found and not self._in_line(hovering, found[0]):
                    continue
                pose = self._lowest_goal(self._lower(hovering))
                if pose and (entry := self._entry(pose)) is not None:
                    drop = self._highest_drop(entry)
                    found.append(Placement(pose, entry, exact or not entry[2], drop))
                if len(found) == MOST_PLACEMENTS:
                    break
            if found:
                yield found

    def _highest_drop(self, entry: Point) -> float:
        """Walls catch what falls into a container. Under a roof there is no room to fall."""
        return DROP_UNDER_ROOF if not entry[2] else np.inf if self._is_container else DROP

    def _ways(self) -> Iterator[tuple[Rotation, bool, bool]]:
        """A turn, whether it matters, and whether the object may land on edges and contents.

        Upright comes first, then square with the place, then laid down. A slope has only its own.
        """
        axes = main_axes(self._environment, self._body).T
        *flat, top = axes[np.argsort(abs(axes[:, 2]))]
        top = top * np.sign(top[2])
        righted = tilt(top, -angle_from_vertical(top))
        slope = self._sides[1] * np.sign(self._sides[1, 2])
        if slope[2] > np.sin(SLANT):
            yield tilt(slope, angle_from_vertical(slope)) @ righted, True, False
            return
        (x, y, _), (side_x, side_y, _) = righted @ flat[0], self._sides[0]
        skew = np.arctan2(side_y, side_x) - np.arctan2(y, x)
        yaws = (skew + np.arange(4) * np.pi / 2 + np.pi) % (2 * np.pi) - np.pi
        squared = [rotation(yaw * UP) @ righted for yaw in sorted(yaws, key=abs)]
        askew = angle_from_vertical(top) > SLANT
        yield righted, askew, self._is_container and self._sharers()[0] > 0
        yield from ((turn, True, False) for turn in squared)
        if self._is_container:
            yield righted, askew, True
        for angle, turns in (np.pi / 2, squared[:3]), (LEAN, squared):
            for turn, side in product(turns, (*self._sides, *-self._sides)):
                yield tilt(side, angle) @ turn, True, False

    def _roomiest(self, turn: Rotation, piled: bool) -> list[Pose]:
        """The poses just over the surface that have about the most room, the most central first."""
        spots = self._spots(turn)
        floors, _ = height_map(self._environment, spots, self._ceiling, ignored=self._body)
        if self._is_container:
            floor = np.median(floors[:CENTRAL_SPOTS])
            floors[:] = max(floors.max(), self._ceiling + HOVER) if piled else floor
        heights = floors + self._hover - (self._corners @ turn.T)[:, 2].min()
        poses = [
            Pose(position, turn @ self._start.rotation)
            for position in np.column_stack([spots, heights])
        ]
        rooms = [self._preview.object_clearance(self._body, pose) for pose in poses]
        enough = 0.001 if piled else max(0.001, min(0.7 * max(rooms), 0.7 * FAR))
        return [pose for pose, room in zip(poses, rooms, strict=True) if room >= enough]

    def _spots(self, turn: Rotation) -> Float[np.ndarray, "spot 2"]:
        shares = np.stack(np.meshgrid(SHARES, SHARES), axis=-1).reshape(-1, 2)
        offsets = np.unique(shares * self._half_sides, axis=0)
        distances = np.linalg.norm(offsets - self._own_share(turn), axis=1)
        return (self._centre + offsets[np.argsort(distances, kind="stable")] @ self._sides)[:, :2]

    def _own_share(self, turn: Rotation) -> Float[np.ndarray, "2"]:
        """Objects that share a place stand in a row, along the side that has most room for them."""
        placed, sharers = self._sharers()
        if sharers < 2:
            return np.zeros(2)
        widths = np.ptp(self._corners @ turn.T @ self._sides.T, axis=0)
        side = np.argmax(self._half_sides / widths)
        reach = 0.35 if self._is_container else 0.65
        share = np.linspace(reach, -reach, sharers)[min(placed, sharers - 1)]
        return np.eye(2)[side] * share * self._half_sides * np.sign(self._sides[side].sum())

    def _sharers(self) -> tuple[int, int]:
        """How many other objects are at this place already, and how many the goal puts there."""
        environment = self._environment
        sharers = [one for one in environment.goal if one[0] in PLACING and one[2] == self._place]
        return sum(one[1] != self._name and environment.holds(one) for one in sharers), len(sharers)

    def _lower(self, pose: Pose) -> Pose:
        """The object, let down until it just touches."""
        for _ in range(LOWERING_STEPS):
            room = self._preview.object_clearance(self._body, pose)
            if room <= 0:
                break
            pose = pose.shifted(-(room + 0.0005) * UP)
        return pose

    def _lowest_goal(self, resting: Pose) -> Pose | None:
        """Some regions end above their floor. LIBERO counts an object that passes through them."""
        rises = (0, 0.015) if self._is_container else (0,)
        return next(filter(self._is_goal, (resting.shifted(rise * UP) for rise in rises)), None)

    def _is_goal(self, pose: Pose) -> bool:
        verbs = [v for v, *names in self._environment.goal if names == [self._name, self._place]]
        self._preview.put(self._body, pose)
        return all(self._preview.holds([verb, self._name, self._place]) for verb in verbs)

    def _entry(self, pose: Pose) -> Point | None:
        lifted = pose.shifted(0.008 * UP)
        for entry in UP, *(unit(level(side)) for side in (*self._sides, *-self._sides)):
            way_in = (lifted.shifted(metres * entry) for metres in ENTRY)
            least = GRAZING if entry is UP else 0.002
            if all(self._preview.object_clearance(self._body, one) > least for one in way_in):
                return entry
        return None

    @staticmethod
    def _in_line(pose: Pose, best: Placement) -> bool:
        """Under a roof, only the depth is worth varying."""
        aside = np.cross(pose.position - best.pose.position, best.entry)[2]
        return best.from_above or abs(aside) < 0.005
