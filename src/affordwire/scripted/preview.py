"""Trying poses of the hand and of objects on a copy of the scene, without simulating."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import mujoco
import numpy as np
from jaxtyping import Bool

from affordwire.scripted.poses import Pose, rotation
from affordwire.sim.environment import Environment
from affordwire.sim.robot import ARM_JOINTS, FINGERS, GRIP_SITE, ROBOT_BODY

FAR = 0.015
"""Metres. A clearance is measured up to this, and is `-inf` for a pose that is out of reach."""
POSTURE = np.array([0, -0.161, 0, -2.445, 0, 2.227, 0.785])
"""The joint angles that episodes start from, and that the controller pulls towards."""
JOINT_MARGIN = 0.06
IK_STEPS, IK_TOLERANCE, IK_DAMPING = 25, 1.5e-3, 1e-4 * np.eye(6)
PATH_STEP = np.array([0.025] * 3 + [0.2] * 3)
"""Metres and radians between the poses at which a path is checked."""
ELBOW = "robot0_link3"


class Preview:
    """The scene as it is now, in which things can be moved to see what they would hit."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._model = environment, environment.model
        self.data = mujoco.MjData(self._model)
        self.data.qpos = environment.data.qpos
        self._hand = self.data.site(GRIP_SITE)
        self._solid = np.flatnonzero(self._model.geom_contype | self._model.geom_conaffinity)
        self._robot = self.bodies_of(self._model.body(ROBOT_BODY).id)
        self._forearm = np.zeros_like(self._robot)
        for body, parent in enumerate(self._model.body_parentid):
            self._forearm[body] = self._forearm[parent] or self._model.body(body).name == ELBOW
        self._limits = self._model.jnt_range[:ARM_JOINTS].T + JOINT_MARGIN * np.c_[[1, -1]]

    def bodies_of(self, root: int) -> Bool[np.ndarray, " body"]:
        return self._model.body_rootid == root

    def open_fingers(self, width: float) -> None:
        self.data.qpos[FINGERS] = width / 2, -width / 2

    def put(self, body: int, pose: Pose) -> None:
        """Move a loose object."""
        joint = self.data.joint(self._model.body_jntadr[body]).qpos
        joint[:3] = pose.position
        mujoco.mju_mat2Quat(joint[3:], pose.rotation.ravel())

    def object_clearance(self, body: int, pose: Pose) -> float:
        """Metres from a loose object at `pose` to the rest of the scene, the robot aside."""
        self.put(body, pose)
        return self._clearance(self.bodies_of(body), ignored=self._robot)

    def hand_clearance(self, pose: Pose, touched: int = -1) -> float:
        """Metres from the arm to all but the body `touched`, with the hand at `pose`."""
        if not self._reach(pose):
            return -np.inf
        return self._clearance(self._forearm, self._robot | (self._model.body_weldid == touched))

    def path_clearance(self, path: Sequence[Pose], carried: int | None = None) -> float:
        """The least clearance of the arm, and of what it holds now, on straight lines.

        The first pose does not count, and the check ends at the first collision.
        """
        live, least = self._environment.data, FAR
        self.data.qpos[:ARM_JOINTS] = live.qpos[:ARM_JOINTS]
        moving = self._forearm | self.bodies_of(carried or -1)
        hold = Pose.of(live.site(GRIP_SITE)).inverse() @ Pose.of(live.body(carried or 0))
        for pose in _along(path):
            if not self._reach(pose):
                return -np.inf
            if carried:
                self.put(carried, pose @ hold)
            least = min(least, self._clearance(moving, self._robot))
            if least < 0:
                break
        return least

    def holds(self, condition: Sequence[str]) -> bool:
        """Whether LIBERO would find a goal's condition true of the scene as it is arranged."""
        live = self._environment.data
        actual, verdicts = live.qpos.copy(), []
        for qpos in self.data.qpos, actual:
            live.qpos = qpos
            mujoco.mj_kinematics(self._model, live)
            mujoco.mj_collision(self._model, live)
            verdicts.append(self._environment.holds(condition))
        return verdicts[0]

    def _reach(self, goal: Pose) -> bool:
        """Inverse kinematics by damped least squares. The spare joint keeps near `POSTURE`."""
        model, data, joints = self._model, self.data, self.data.qpos[:ARM_JOINTS]
        full = np.empty((6, model.nv))
        jacobian = full[:, :ARM_JOINTS]
        for _ in range(IK_STEPS):
            mujoco.mj_kinematics(model, data)
            error = Pose.of(self._hand).error(goal)
            if abs(error).max() < IK_TOLERANCE:
                return True
            mujoco.mj_comPos(model, data)
            mujoco.mj_jacSite(model, data, full[:3], full[3:], self._hand.id)
            pull = 0.2 * min(1, 3 * abs(error).max()) * (POSTURE - joints)
            wrench = np.linalg.solve(jacobian @ jacobian.T + IK_DAMPING, error - jacobian @ pull)
            step = pull + jacobian.T @ wrench
            joints[:] = np.clip(joints + step / max(1, 2 * abs(step).max()), *self._limits)
        joints[:] = POSTURE
        return False

    def _clearance(self, moving: np.ndarray, ignored: np.ndarray) -> float:
        """The least distance from the bodies `moving` to those that are not `ignored`."""
        model, data = self._model, self.data
        mujoco.mj_kinematics(model, data)
        bodies = model.geom_bodyid[self._solid]
        ours, theirs = self._solid[moving[bodies]], self._solid[(~moving & ~ignored)[bodies]]
        turns = data.geom_xmat.reshape(-1, 3, 3)
        centres = data.geom_xpos + np.einsum("gij,gj->gi", turns, model.geom_aabb[:, :3])
        halves = np.einsum("gij,gj->gi", abs(turns), model.geom_aabb[:, 3:])
        apart = abs(centres[ours, None] - centres[theirs]) - halves[ours, None] - halves[theirs]
        bounds = apart.max(axis=2)  # No two shapes are nearer than the boxes round them.
        first, second = np.nonzero(bounds < FAR)
        least = FAR
        for pair in np.argsort(bounds[first, second]):
            if least <= bounds[first[pair], second[pair]]:
                break
            geoms = ours[first[pair]], theirs[second[pair]]
            least = min(least, mujoco.mj_geomDistance(model, data, *geoms, FAR, None))
        return least


def _along(path: Sequence[Pose]) -> Iterator[Pose]:
    for start, end in pairwise(path):
        change = start.error(end)
        count = int(np.ceil(abs(change / PATH_STEP).max()))
        for part in np.linspace(0, change, count + 1)[1:]:
            yield Pose(start.position + part[:3], rotation(part[3:]) @ start.rotation)
