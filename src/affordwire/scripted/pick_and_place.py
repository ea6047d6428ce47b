"""The skill of putting an object on or in something."""

from collections.abc import Generator
from contextlib import suppress
from itertools import takewhile

import numpy as np

from affordwire.scripted.arm import Actions, Arm
from affordwire.scripted.choice import NoWayError, first_clear
from affordwire.scripted.height_map import height_map
from affordwire.scripted.joints import Joint
from affordwire.scripted.placements import ENTRY, Placement
from affordwire.scripted.poses import UP, Point, Pose
from affordwire.scripted.preview import Preview
from affordwire.scripted.routes import RISES, ROOM, is_lined_up
from affordwire.scripted.shapes import link_corners
from affordwire.scripted.transfers import plan_transfer

CLEARANCE = 0.045
"""Metres between a carried object and the highest thing on its way."""
PATH_POINTS = 20
NEIGHBOURS = 0.035 * np.mgrid[-1:2, -1:2].reshape(2, -1).T
COMPASS = [np.array([np.cos(a), np.sin(a), 0]) for a in np.arange(8) * np.pi / 4]
STUCK, WEDGE = 0.015, 0.03
"""Metres above its rest at which an object is stuck, and by which it is then pulled outwards."""
SLIP = 0.035
"""Metres that an object may move in the hand before it counts as lost."""


def pick_and_place(arm: Arm, name: str, place: str) -> Actions:
    """Grasp the object `name`, carry it over what is in the way, and set it down on `place`.

    It ends early if the grasp misses or the object is lost.
    """
    body = arm.environment.body(name)
    transfer = plan_transfer(arm, name, place)
    if arm.held != body:
        yield from arm.grasp(body, transfer.grasp)
    if arm.held != body:
        return
    carry = Carry(arm, body, transfer.placement)
    yield from takewhile(lambda _: carry.is_held(), carry.actions())
    if arm.environment.has_drawer(place):
        wedging = carry.wedge(Joint(arm.environment, place))
        yield from takewhile(lambda _: carry.is_held(), wedging)
    yield from arm.release(carry.way_out())


class Carry:
    """Takes the object in the hand to its placement, allowing for how it hangs."""

    def __init__(self, arm: Arm, body: int, placement: Placement) -> None:
        self._arm, self._body, self._placement = arm, body, placement
        self._grasped_at = self._hold().position

    def is_held(self) -> bool:
        return bool(np.linalg.norm(self._hold().position - self._grasped_at) < SLIP)

    def actions(self) -> Actions:
        arm, entry = self._arm, self._placement.entry
        if self._placement.from_above:
            if not is_lined_up(arm.pose, self._goal()):
                arriving = yield from self._cross(np.zeros(3))
                yield from arm.move(self._goal().at_height(arriving), tolerance=0.015)
            if self._placement.exact:
                yield from self._slide(UP, np.zeros(3))
        else:
            outside = self._depth() * entry
            if not is_lined_up(arm.pose, self._goal().shifted(0.012 * UP), entry, ENTRY[-1]):
                yield from self._cross(outside)
                yield from arm.move(self._goal().shifted(outside + 0.015 * UP), tolerance=0.012)
            yield from self._slide(entry, 0.012 * UP)
        yield from arm.move(self._goal(), tolerance=0.012)

    def wedge(self, drawer: Joint) -> Actions:
        """If the object has come down on the drawer's front, drag the drawer wide open with it."""
        arm = self._arm
        if arm.environment.data.xpos[self._body, 2] - self._placement.pose.position[2] > STUCK:
            yield from arm.move(self._goal().shifted(WEDGE * drawer.outwards), tolerance=0.012)
            yield from arm.move(self._goal(), tolerance=0.008)

    def way_out(self) -> np.ndarray:
        """Where the hand withdraws to, from where it lets go."""
        back = -self._arm.rotation[:, 2]
        if self._placement.from_above or not self.is_held():
            return 0.11 * back
        return 0.12 * self._placement.entry + 0.02 * UP

    def _cross(self, offset: Point) -> Generator[np.ndarray, None, float]:
        """Rise, and go to `offset` from the placement. Returns the height to line up at."""
        arm, environment = self._arm, self._arm.environment
        yield from self._come_out()
        start, end = Pose(arm.position, arm.rotation), self._goal().shifted(offset)
        origin = environment.data.xpos[self._body]
        overhang = self._overhang()
        line = np.linspace(origin, self._placement.pose.position + offset, PATH_POINTS)
        places = (line[:, None, :2] + NEIGHBOURS).reshape(-1, 2)
        heights, _ = height_map(environment, places, origin[2] + 0.7, ignored=self._body)
        heights = heights.reshape(PATH_POINTS, -1) + overhang
        arriving = max(heights[-1].max() + 0.015, end.position[2] + 0.03)
        lowest = max(heights.max() + CLEARANCE, arriving)

        preview = Preview(environment)
        try:
            cruising = first_clear(
                lowest + RISES,
                lambda z: preview.path_clearance(
                    [start.at_height(z), end.at_height(z)], self._body
                ),
                ROOM,
            )
        except NoWayError:
            cruising = lowest
        if start.position[2] < cruising:
            yield from arm.move(start.at_height(cruising + 0.02), tolerance=0.05)
        if (droop := self._overhang() - overhang) > CLEARANCE / 2:
            cruising += droop
            yield from arm.move(start.at_height(cruising + 0.02), tolerance=0.04)
        over = self._goal().shifted(offset).at_height(cruising)
        yield from arm.move(over, tolerance=0.03, noisy=True)
        return arriving + cruising - lowest

    def _come_out(self) -> Actions:
        """Draw the object sideways from under whatever would stop it rising."""
        preview, start = (
            Preview(self._arm.environment),
            Pose(self._arm.position, self._arm.rotation),
        )
        lifted = start.shifted(0.012 * UP)

        def clearance(aside: Pose) -> float:
            return preview.path_clearance([start, aside, aside.shifted(0.2 * UP)], self._body)

        asides = (lifted.shifted(metres * side) for metres in ENTRY[:8] for side in COMPASS)
        if preview.path_clearance([lifted, lifted.shifted(0.2 * UP)], self._body) < 0:
            with suppress(NoWayError):
                yield from self._arm.move(first_clear(asides, clearance, 0.004), tolerance=0.008)

    def _slide(self, entry: np.ndarray, offset: np.ndarray) -> Actions:
        """Follow the straight way in, in short moves that each correct the object's pose."""
        distance = (self._arm.position - self._goal().position) @ entry
        for metres in np.arange(0, distance, 0.025)[::-1]:
            goal = self._goal().shifted(offset + metres * entry)
            yield from self._arm.move(goal, tolerance=0.025 if metres else 0.012)

    def _depth(self) -> float:
        """Metres from the placement to where the object can be lowered in front of the opening."""
        preview, (pose, entry) = (
            Preview(self._arm.environment),
            (self._placement.pose, self._placement.entry),
        )

        def clearance(metres: float) -> float:
            column = (pose.shifted(metres * entry + rise * UP) for rise in ENTRY)
            return min(preview.object_clearance(self._body, one) for one in column)

        return first_clear(ENTRY, clearance, ROOM) + 0.015

    def _overhang(self) -> float:
        """Metres by which the object hangs below the hand."""
        lowest = link_corners(self._arm.environment, self._body)[:, 2].min()
        return float(self._arm.position[2] - lowest)

    def _hold(self) -> Pose:
        """The hand's pose in the object's frame."""
        return Pose.of(self._arm.environment.data.body(self._body)).inverse() @ self._arm.pose

    def _goal(self) -> Pose:
        """Where the hand must be for the object to be at its placement."""
        if self._placement.exact:
            return self._placement.pose @ self._hold()
        offset = self._arm.position - self._arm.environment.data.xpos[self._body]
        return Pose(self._placement.pose.position + offset, self._arm.rotation)
