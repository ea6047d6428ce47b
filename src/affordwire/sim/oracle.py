"""The causal oracle: what to touch next, told from the task's goal and the present state alone."""

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.sim.environment import Environment
from affordwire.sim.problem import PLACING
from affordwire.sim.robot import FINGER_OF_BODY, GRIP_SITE

PINCH_COSINE = 0.5


def oracle_point(environment: Environment) -> Float[np.ndarray, "3"]:
    """A world point: the handle to work, the object to pick up, or the place for the held one."""
    agenda = plan(environment)
    held = held_body(environment)
    for verb, subject, *place in agenda:
        if verb in PLACING and environment.body(subject) == held:
            return environment.position(place[0])
    waiting = [condition for condition in agenda if not environment.holds(condition)]
    verb, subject, *place = waiting[0] if waiting else agenda[-1]
    if verb not in PLACING:
        return handle_point(environment, environment.moving_part(subject))
    if not waiting:
        return environment.position(place[0])
    if environment.has_drawer(place[0]) and not environment.holds(["open", place[0]]):
        return handle_point(environment, environment.moving_part(place[0]))
    return environment.position(subject)


def plan(environment: Environment) -> list[list[str]]:
    """The goal's conditions in a workable order: switch on and open, then place, then shut."""
    order = {"turnon": 0, "open": 0, "close": 2, "turnoff": 2}
    return sorted(environment.goal, key=lambda condition: order.get(condition[0], 1))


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


def handle_point(environment: Environment, body: int) -> Float[np.ndarray, "3"]:
    """A drawer's foremost box, or the box of a door or knob that is farthest from its hinge."""
    model, data = environment.model, environment.data
    joint = model.body_jntadr[body]
    solid = (model.geom_contype | model.geom_conaffinity) > 0
    boxes = data.geom_xpos[solid & (model.body_weldid[model.geom_bodyid] == body)]
    offsets, axis = boxes - data.xanchor[joint], data.xaxis[joint]
    if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE:
        return boxes[np.argmax(offsets @ axis * model.jnt_range[joint].sum())]
    return boxes[np.argmax(np.linalg.norm(offsets, axis=1))]
