"""Where objects may stand so that the task can be seen and done."""

from collections.abc import Collection, Iterator
from itertools import combinations

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.sim.environment import Environment
from affordwire.sim.oracle import solid_geoms
from affordwire.sim.problem import PLACING
from affordwire.sim.robot import CAMERAS, ROBOT_BODY
from affordwire.sim.scene import project
from affordwire.suites.variations import rules
from affordwire.suites.variations.floor_plan import (
    SIDES,
    FloorPlan,
    Footprint,
    Rule,
    corners,
    footprint,
    region_corners,
)

REACH = 0.35, 0.75
"""Metres from the robot's base. The benchmark's own objects stand from 0.3 to 0.8 m away."""
FINGER_ROOM, HAND_ROOM, NEIGHBOUR_ROOM = 0.03, 0.06, 0.008
"""Metres kept free between objects, around fixtures, and between objects said to be adjacent."""
VIEW_MARGIN = 0.02
VISIBLE_SHARE = 0.6
SOLID_GROUP = np.array([1, 0, 0, 0, 0, 0], np.uint8)


def workspace_rules(
    environment: Environment, plan: FloorPlan, neighbours: Collection[frozenset[str]]
) -> Iterator[Rule]:
    """Objects on the table are in reach, in the picture, apart, and out of the task's way."""
    problem = environment.problem
    below = {name: problem.owner(problem.places[plan.bases[name]]) for name in plan.objects}
    needed = list(_needed_areas(environment, plan))
    for name in plan.objects:
        if below[name] in plan.fixtures:
            yield _in_picture(environment, plan, name, environment.position(name)[None])
            continue
        yield _in_reach(environment, plan, name)
        points = plan.corners[name]
        outermost = points[np.concatenate([points.argmin(axis=0), points.argmax(axis=0)])]
        # Objects start in the air, and have not yet dropped.
        lowest = plan.corners[plan.bases[name]][:, 2].min()
        outermost[:, 2] -= lowest - environment.stock.workspace_offset[2]
        yield _in_picture(environment, plan, name, outermost)
        for area, room in needed:
            yield rules.outside(plan, name, area, room)
        for fixture in plan.fixtures:
            room = NEIGHBOUR_ROOM if frozenset((name, fixture)) in neighbours else HAND_ROOM
            yield rules.clear(plan, name, fixture, room)
    adjacent = [{plan.bases[name] for name in pair} for pair in neighbours]
    for first, second in combinations(plan.objects, 2):
        bases = {plan.bases[first], plan.bases[second]}
        if below[first] == below[second] and len(bases) == 2:
            room = NEIGHBOUR_ROOM if bases in adjacent else FINGER_ROOM
            yield rules.clear(plan, first, second, room)


def is_visible(environment: Environment, plan: FloorPlan, name: str) -> bool:
    """Whether the third-person camera sees most of an object, or of what stands on it."""
    model, data = environment.model, environment.data
    stack = [environment.body(one) for one in plan.objects if plan.bases[one] == plan.bases[name]]
    root = environment.body(name)
    centres = data.geom_xpos[solid_geoms(environment, root)]
    points = np.vstack([centres, (corners(environment, root) + centres.mean(axis=0)) / 2])
    eye, geom = data.camera(CAMERAS[0]).xpos, np.zeros(1, np.int32)
    seen = []
    for point in points[:: len(points) // 12 + 1]:
        reached = mujoco.mj_ray(model, data, eye, point - eye, SOLID_GROUP, 1, -1, geom)
        seen.append(not 0 <= reached < 1 or model.body_rootid[model.geom_bodyid[geom[0]]] in stack)
    return bool(np.mean(seen) >= VISIBLE_SHARE)


def _in_reach(environment: Environment, plan: FloorPlan, name: str) -> Rule:
    base = environment.data.body(ROBOT_BODY).xpos[:2].copy()

    def holds() -> np.ndarray:
        distance = np.linalg.norm(plan.position(name) - base, axis=-1)
        return (REACH[0] <= distance) & (distance <= REACH[1])

    return Rule((name,), holds)


def _in_picture(
    environment: Environment, plan: FloorPlan, name: str, points: Float[np.ndarray, "point 3"]
) -> Rule:
    camera, fovy = environment.data.camera(CAMERAS[0]), environment.model.camera(CAMERAS[0]).fovy
    pose = camera.xpos.copy(), camera.xmat.copy(), fovy

    def holds() -> np.ndarray:
        shift = plan.shifts[plan.bases[name]] @ np.eye(2, 3)
        places = project(points + shift[..., None, :], *pose)
        return (abs(places - 0.5) <= 0.5 - VIEW_MARGIN).all(axis=(-1, -2))

    return Rule((name,), holds)


def _needed_areas(environment: Environment, plan: FloorPlan) -> Iterator[tuple[Footprint, float]]:
    """The goal's regions and the paths of its drawers and doors, each with the room around it."""
    problem = environment.problem
    for verb, *names in problem.goal:
        place, owner = names[-1], problem.owner(names[-1])
        if owner not in plan.starts:
            yield footprint(region_corners(environment, place)), HAND_ROOM
        if owner in plan.fixtures and verb == "in" and place in problem.regions:
            yield footprint(region_corners(environment, place)), 2 * HAND_ROOM
        if owner in plan.fixtures and (verb not in PLACING or verb == "in"):
            yield _swept_area(environment, place), FINGER_ROOM


def _swept_area(environment: Environment, place: str) -> Footprint:
    """All that a fixture covers while the drawer, door or knob for `place` moves."""
    model, data = environment.model, environment.data
    root, part = model.body_rootid[environment.body(place)], environment.moving_part(place)
    area = np.full(SIDES, -np.inf)
    if not part:
        return footprint(corners(environment, root))
    joint = model.body_jntadr[part]
    position, start = data.joint(joint).qpos, data.joint(joint).qpos.copy()
    low, high = model.jnt_range[joint]
    for value in *np.linspace(low, high, 7), start:
        position[:] = value
        mujoco.mj_kinematics(model, data)
        area = np.maximum(area, footprint(corners(environment, root)))
    return area
