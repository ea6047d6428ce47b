"""Rules on where things stand. Each takes its measure from the plan as it is before any shift."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from affordwire.suites.variations.floor_plan import FloorPlan, Footprint, Rule, gap

CLEARLY = 0.1
"""Metres by which an object must fit its description better than its look-alikes."""
NEXT_TO_GAP = 0.025
BETWEEN_OFFSET = 0.025
BETWEEN_SLACK = 0.06


def apart(plan: FloorPlan, first: str, second: str, least: float) -> Rule:
    """Two centres are at least so far apart."""
    return Rule((first, second), lambda: plan.distance(first, second) >= least)


def clear(plan: FloorPlan, first: str, second: str, least: float) -> Rule:
    """Two edges are at least so far apart."""
    return Rule((first, second), lambda: plan.gap(first, second) >= least * plan.strictness)


def outside(plan: FloorPlan, name: str, area: Footprint, least: float) -> Rule:
    return Rule((name,), lambda: gap(plan.footprint(name), area) >= least * plan.strictness)


def next_to(plan: FloorPlan, name: str, landmark: str) -> Rule:
    most = max(plan.gap(name, landmark), NEXT_TO_GAP)
    return Rule((name, landmark), lambda: plan.gap(name, landmark) <= most)


def same_rank(plan: FloorPlan, name: str, twin: str, landmark: str) -> Rule:
    """Whichever of two is nearer to the landmark stays so, clearly."""

    def lead() -> np.ndarray | float:
        return plan.distance(twin, landmark) - plan.distance(name, landmark)

    sign = np.sign(lead())
    return Rule((name, twin, landmark), lambda: sign * lead() >= CLEARLY)


def same_order(plan: FloorPlan, names: Sequence[str], axes: Sequence[int]) -> Iterator[Rule]:
    """Things keep their order along each of the world's `axes`."""

    def holds(first: str, second: str, axis: int, before: float) -> np.ndarray:
        offset = (plan.position(first) - plan.position(second))[..., axis]
        return offset * np.sign(before) >= min(abs(before), CLEARLY)

    for first, second in combinations(dict.fromkeys(names), 2):
        for axis in axes:
            before = (plan.starts[first] - plan.starts[second])[axis]
            yield Rule((first, second), partial(holds, first, second, axis, before))


def same_side(plan: FloorPlan, name: str) -> Rule:
    """A thing stays on its side of the robot."""
    before = plan.starts[name][1]
    least = min(abs(before), CLEARLY)
    return Rule((name,), lambda: plan.position(name)[..., 1] * np.sign(before) >= least)


def between(
    plan: FloorPlan, name: str, first: str, second: str, twins: Sequence[str]
) -> Iterator[Rule]:
    """A thing stands midway between two others, and its look-alikes stand well away from there."""

    def off_centre(one: str) -> np.ndarray:
        middle = (plan.position(first) + plan.position(second)) / 2
        return np.linalg.norm(plan.position(one) - middle, axis=-1)

    def is_away(twin: str) -> np.ndarray:
        return off_centre(twin) >= plan.distance(first, second) / 2 + CLEARLY / 2

    length = plan.distance(first, second)
    yield Rule((first, second), lambda: abs(plan.distance(first, second) - length) <= BETWEEN_SLACK)
    yield Rule((name, first, second), lambda: off_centre(name) <= BETWEEN_OFFSET)
    for twin in twins:
        if twin not in (first, second):
            yield Rule((twin, first, second), partial(is_away, twin))
