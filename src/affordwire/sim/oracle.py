"""The causal oracle: what to touch next, told from the task's goal and the present state alone."""

from collections.abc import Callable, Sequence

import mujoco
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from affordwire.sim.environment import Environment
from affordwire.sim.problem import PLACING
from affordwire.sim.robot import FINGER_OF_BODY, GRIP_SITE

Point = Float[np.ndarray, "3"]
Goal = Sequence[Sequence[str]]

CONTACT_ORACLE = 3
"""The first version of the labels whose oracle points at contacts."""
PINCH_COSINE = 0.5
FINGER_SPAN = 0.08
NEAR_PLACE = 0.03
"""Metres from a place's centre within which a load lands straight below itself."""
LEVEL = np.array([1.0, 1.0, 0.0])
UP, BOX = np.array([0.0, 0.0, 1.0]), mujoco.mjtGeom.mjGEOM_BOX


def oracle_point(environment: Environment, goal: Goal | None = None) -> Point:
    """Where the gripper, or what it holds, is likely to touch next, for `goal` or the task's."""
    action, name = next_target(environment, goal)
    if action == "place":
        return _landing(environment, name)
    if action == "take":
        return _grasp(environment, environment.body(name))
    return _on_handle(environment, environment.moving_part(name), action == "open")


def oracle_centre(environment: Environment) -> Point:
    """The centre of the same thing: the oracle of datasets before `CONTACT_ORACLE`."""
    action, name = next_target(environment)
    if action in ("place", "take"):
        return environment.position(name)
    return handle_point(environment, environment.moving_part(name))


def oracle_for(label_version: int | None) -> Callable[[Environment], Point]:
    """The oracle of a dataset with labels of this version. None is the latest."""
    return oracle_centre if (label_version or CONTACT_ORACLE) < CONTACT_ORACLE else oracle_point


def next_target(environment: Environment, goal: Goal | None = None) -> tuple[str, str]:
    """What to do, and to what: `take` an object, `place` the held one, or a verb of the goal."""
    agenda = plan(environment, goal)
    held = held_body(environment)
    for verb, subject, *place in agenda:
        if verb in PLACING and environment.body(subject) == held:
            return "place", place[0]
    waiting = [condition for condition in agenda if not environment.holds(condition)]
    verb, subject, *place = waiting[0] if waiting else agenda[-1]
    if verb not in PLACING:
        return verb, subject
    if not waiting:
        return "place", place[0]
    if environment.has_drawer(place[0]) and not environment.holds(["open", place[0]]):
        return "open", place[0]
    return "take", subject


def plan(environment: Environment, goal: Goal | None = None) -> list[list[str]]:
    """The goal's conditions in a workable order: switch on and open, then place, then shut."""
    order = {"turnon": 0, "open": 0, "close": 2, "turnoff": 2}
    return sorted(map(list, goal or environment.goal), key=lambda one: order.get(one[0], 1))


def held_body(environment: Environment) -> int | None:
    """The body that both fingers squeeze. Fingers that press down on a thing do not hold it."""
    model, data = environment.model, environment.data
    closing_axis = data.site(GRIP_SITE).xmat[::3]
    squeezing = abs(data.contact.frame[:, :3] @ closing_axis) > PINCH_COSINE
    pairs = model.geom_bodyid[data.contact.geom[squeezing]]
    touched: list[set[int]] = [set(), set()]
    for name, finger in FINGER_OF_BODY.items():
        touched[finger].update(model.body_rootid[pairs[:, ::-1][pairs == model.body(name).id]])
    touched[0].discard(model.body_rootid[model.site(GRIP_SITE).bodyid[0]])
    return max(touched[0] & touched[1], default=None)


def handle_point(environment: Environment, body: int) -> Point:
    return environment.data.geom_xpos[_handle(environment, body)].copy()


def _handle(environment: Environment, body: int) -> int:
    """A drawer's foremost box, or the box of a door or knob that is farthest from its hinge."""
    model, data = environment.model, environment.data
    joint = model.body_jntadr[body]
    boxes = np.flatnonzero(_solid(model) & (model.body_weldid[model.geom_bodyid] == body))
    offsets, axis = data.geom_xpos[boxes] - data.xanchor[joint], data.xaxis[joint]
    if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE:
        return int(boxes[np.argmax(offsets @ axis * model.jnt_range[joint].sum())])
    return int(boxes[np.argmax(np.linalg.norm(offsets, axis=1))])


def _on_handle(environment: Environment, body: int, opening: bool) -> Point:
    """Where the gripper touches a drawer, door or knob, or else its handle's nearest point."""
    model, data, joint = environment.model, environment.data, environment.model.body_jntadr[body]
    pairs = model.geom_bodyid[data.contact.geom]
    robot = model.body_rootid[model.site(GRIP_SITE).bodyid[0]]
    touching = (model.body_weldid[pairs] == body) & (model.body_rootid[pairs[:, ::-1]] == robot)
    if touching.any():
        point = data.contact.pos[touching.any(axis=1)].mean(axis=0)
    else:
        point = _nearest(environment, [_handle(environment, body)], data.site(GRIP_SITE).xpos)
    if opening and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE:
        return point - data.xaxis[joint] * data.joint(joint).qpos  # A label does not move with it.
    return point


def _grasp(environment: Environment, body: int) -> Point:
    """The top of an object or, if it is too wide for the fingers, its edge on the hand's side."""
    hand, centre = environment.data.site(GRIP_SITE), environment.data.xipos[body]
    geoms, closing = solid_geoms(environment, body), hand.xmat[::3] * LEVEL
    edges = [_nearest(environment, geoms, centre + side * closing) for side in (1, -1)]
    is_wide = (edges[0] - edges[1]) @ closing > FINGER_SPAN
    offset = hand.xpos - centre
    return _nearest(
        environment, geoms, centre + is_wide * (offset @ closing) * closing + offset * UP
    )


def _landing(environment: Environment, place: str) -> Point:
    """The surface of a place: below the load once that is near, and at its centre until then."""
    model, data = environment.model, environment.data
    centre, held = environment.position(place), held_body(environment)
    way = LEVEL * ((data.site(GRIP_SITE).xpos if held is None else data.xipos[held]) - centre)
    is_region = place not in environment.stock.obj_body_id
    sizes = model.site(place).size if is_region else np.zeros(3)
    reach = max(sizes[:2].min(), NEAR_PLACE)
    point = centre + way * min(1, (reach / max(np.linalg.norm(way), reach)) ** 2)
    above = point + UP * (NEAR_PLACE if is_region else 1)
    drops = [
        mujoco.mju_rayGeom(
            data.geom_xpos[g], data.geom_xmat[g], model.geom_aabb[g, 3:], above, -UP, BOX
        )
        for g in solid_geoms(environment, model.body_rootid[environment.body(place)])
    ]
    surface = above - UP * min((drop for drop in drops if drop >= 0), default=above[2] - point[2])
    return np.maximum(surface, point - UP * sizes[2]) if is_region else surface


def _nearest(environment: Environment, geoms: ArrayLike, to: Point) -> Point:
    """The point nearest `to` of the boxes around these geoms."""
    model, data = environment.model, environment.data
    turns, (middles, sizes) = (
        data.geom_xmat[geoms].reshape(-1, 3, 3),
        np.hsplit(model.geom_aabb[geoms], 2),
    )
    local = np.einsum("gij,gi->gj", turns, to - data.geom_xpos[geoms])
    local = np.clip(local, middles - sizes, middles + sizes)
    points = data.geom_xpos[geoms] + np.einsum("gij,gj->gi", turns, local)
    return points[np.linalg.norm(points - to, axis=1).argmin()]


def solid_geoms(environment: Environment, root: int) -> np.ndarray:
    """The geoms that collide, of a root body and all below it."""
    model = environment.model
    return np.flatnonzero(_solid(model) & (model.body_rootid[model.geom_bodyid] == root))


def _solid(model: mujoco.MjModel) -> np.ndarray:
    return (model.geom_contype | model.geom_conaffinity) > 0
