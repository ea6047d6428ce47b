"""Noting contacts and poses at each control step, to tell afterwards why an episode failed."""

import numpy as np
from jaxtyping import Bool, Float

from affordwire.evaluation.failures import Cause, Condition, Part, find_cause, touched_objects
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import PLACING
from affordwire.sim.robot import FINGER_OF_BODY, GRIP_SITE, GRIPPER_PREFIX, ROBOT_BODY

FREE_JOINT = 0


class Trace:
    """A step only copies a few arrays. They are analysed once, when the episode has ended."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._steps: list[tuple[np.ndarray, ...]] = []
        self._hand, self._path = environment.data.site(GRIP_SITE).xpos, list[np.ndarray]()
        self._most_met = 0

    def add(self, success: bool) -> None:
        """Note the step that was just made."""
        data, goal = self._environment.data, self._environment.goal
        arrays = data.contact.geom, data.xpos, data.xmat, data.qpos
        self._steps.append(tuple(array.copy() for array in arrays))
        self._path.append(self._hand.copy())
        if success:
            self._most_met = len(goal)
        elif self._most_met < len(goal) - 1:
            self._most_met = max(self._most_met, sum(map(self._environment.holds, goal)))

    def conclude(
        self, actions: Float[np.ndarray, "step 7"]
    ) -> tuple[tuple[str, ...], float, Cause | None]:
        """The objects touched, the progress, and the cause if the episode has failed."""
        parts, goal = self._parts(), self._environment.goal
        touched, progress = touched_objects(list(parts.values())), self._most_met / len(goal)
        if progress == 1:
            return touched, progress, None
        conditions = [self._condition(one, parts) for one in goal]
        closing, hand = actions[:, -1] > 0, np.array(self._path)
        return touched, progress, find_cause(list(parts.values()), conditions, closing, hand)

    def _condition(self, condition: list[str], parts: dict[int, Part]) -> Condition:
        environment, (verb, subject, *place) = self._environment, condition
        met, body = environment.holds(condition), environment.body(subject)
        if verb not in PLACING:
            return Condition(parts[environment.moving_part(subject) or self._piece(body)], met)
        door = parts.get(environment.moving_part(place[0])) if verb == "in" else None
        return Condition(parts[self._piece(body)], met, environment.position(place[0]), door)

    def _piece(self, body: int) -> int:
        """The body that stands for all that is rigidly joined to `body`, within its object."""
        model = self._environment.model
        return int(model.body_weldid[body] or model.body_rootid[body])

    def _parts(self) -> dict[int, Part]:
        model, count = self._environment.model, len(self._steps)
        contacts, positions, rotations, joints = zip(*self._steps, strict=True)
        position, rotation, qpos = np.array(positions), np.array(rotations), np.array(joints)
        pairs = model.geom_bodyid[np.concatenate(contacts)]
        this, other = np.concatenate([pairs, pairs[:, ::-1]]).T
        step = np.tile(np.repeat(np.arange(count), list(map(len, contacts))), 2)
        pieces = np.array([self._piece(body) for body in range(model.nbody)])
        names = [model.body(body).name for body in range(model.nbody)]

        def touches(bodies: Bool[np.ndarray, " body"]) -> Bool[np.ndarray, "body step"]:
            found, rows = np.zeros((model.nbody, count), bool), bodies[other]
            found[pieces[this[rows]], step[rows]] = True
            return found

        finger = np.array([FINGER_OF_BODY.get(name, -1) for name in names])
        pinched = touches(finger == 0) & touches(finger == 1)
        touched = touches(np.char.startswith(names, GRIPPER_PREFIX))
        supported = touches(model.body_rootid != model.body(ROBOT_BODY).id)
        loose = model.jnt_bodyid[model.jnt_type == FREE_JOINT]
        instances = {body: name for name, body in self._environment.stock.obj_body_id.items()}
        return {
            body: Part(
                instances[model.body_rootid[body]],
                touched[body],
                pinched[body],
                supported[body] | (body not in loose),
                position[:, body],
                tilt=rotation[:, body, 6:] @ rotation[0, body, 6:],
                travel=self._travel(body, qpos),
            )
            for body in np.unique(pieces).tolist()
            if model.body_rootid[body] in instances
        }

    def _travel(self, body: int, qpos: Float[np.ndarray, "step nq"]) -> float:
        model = self._environment.model
        joint = model.body_jntadr[body]
        if joint < 0 or model.jnt_type[joint] == FREE_JOINT:
            return 0.0
        span = np.ptp(model.jnt_range[joint]) or np.pi
        return float(np.ptp(qpos[:, model.jnt_qposadr[joint]]) / span)
