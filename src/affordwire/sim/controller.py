"""robosuite's OSC_POSE controller and Panda gripper, at the cost of the bare physics.

The law is Khatib's operational-space control with position and rotation decoupled, and a
null-space pull towards the reset posture. Stock robosuite runs MuJoCo's forward pass three times a
substep to evaluate it; here it sits between `mj_step1` and `mj_step2`, which share one. Only the
constraint solver is run again.
"""

from typing import NamedTuple

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.sim.jit import jit
from affordwire.sim.robot import ARM_JOINTS, GRIP_SITE

STIFFNESS = 150.0
POSTURE_STIFFNESS = 10.0
FINGER_SPEED = 0.01
ACTION_SCALE = np.array([0.05, 0.05, 0.05, 0.5, 0.5, 0.5])
"""Metres and radians that the goal moves for an action of 1."""
CONVERGED = 1e-11
"""From a gradient this small, another run of the solver would change next to nothing."""


class Arm(NamedTuple):
    """The arrays of `MjData` that the law reads. The arm's joints come first in each."""

    qpos: np.ndarray
    qvel: np.ndarray
    inertia: np.ndarray
    axes: np.ndarray
    anchors: np.ndarray
    position: np.ndarray
    rotation: np.ndarray


class Controller:
    """Drives the arm from the pose that `data` holds now, as a controller made by a reset does."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data = model, data
        grip = data.site(GRIP_SITE)
        self._live = Arm(
            data.qpos, data.qvel, data.qM, data.xaxis, data.xanchor, grip.xpos, grip.xmat
        )
        # Stock reads the arm at the reset and not again until it has made one substep, even if
        # another state is loaded meanwhile. That moves the hand by about 5 mm, so it is kept.
        self._arm = Arm(*(array.copy() for array in self._live))
        self._posture = data.qpos[:ARM_JOINTS].copy()
        self._goal = np.vstack([grip.xpos, grip.xmat.reshape(3, 3)])
        self._fingers = np.zeros(2)
        self._actuation = (data.qfrc_bias, model.actuator_ctrlrange, data.ctrl)
        self._iterations, self._gradients = data.solver_niter, data.solver.gradient

    def substep(self, action: Float[np.ndarray, "7"], first: bool) -> None:
        """Advance the physics by one time step. The `first` of a control step sets the goal."""
        mujoco.mj_step1(self._model, self._data)
        self._warm_start()
        if first:
            self._aim(np.clip(action[:6], -1, 1) * ACTION_SCALE)
        _actuate(*self._arm, self._goal, self._posture, self._fingers, action[6], *self._actuation)
        mujoco.mj_step2(self._model, self._data)
        self._arm = self._live

    def _warm_start(self) -> None:
        """Solve the contacts under the last torques, as stock's two spare forward passes do.

        The step's own solve starts from that answer and stops at a tolerance. From another start
        it stops elsewhere, and a grasp can magnify the difference to millimetres.
        """
        mujoco.mj_fwdActuation(self._model, self._data)
        mujoco.mj_fwdAcceleration(self._model, self._data)
        mujoco.mj_fwdConstraint(self._model, self._data)
        if self._gradients[max(self._iterations[0] - 1, 0)] > CONVERGED:
            mujoco.mj_fwdConstraint(self._model, self._data)

    def _aim(self, change: Float[np.ndarray, "6"]) -> None:
        # robosuite's own conversion, because it rounds to float32 on the way.
        from robosuite.utils.transform_utils import axisangle2quat, quat2mat

        self._goal[0] = self._arm.position + change[:3]
        if change[3:].any():
            self._goal[1:] = quat2mat(axisangle2quat(change[3:])) @ self._arm.rotation.reshape(3, 3)


@jit
def _actuate(
    qpos: np.ndarray,
    qvel: np.ndarray,
    inertia: np.ndarray,
    axes: np.ndarray,
    anchors: np.ndarray,
    position: np.ndarray,
    rotation: np.ndarray,
    goal: np.ndarray,
    posture: np.ndarray,
    fingers: np.ndarray,
    grip: float,
    bias: np.ndarray,
    limits: np.ndarray,
    ctrl: np.ndarray,
) -> None:
    """Write the joint torques and finger positions for one substep into `ctrl`."""
    mass = np.empty((ARM_JOINTS, ARM_JOINTS))
    jacobian = np.empty((6, ARM_JOINTS))
    for i in range(ARM_JOINTS):
        for j in range(i + 1):  # MuJoCo stores each row of a chain from the diagonal leftwards.
            mass[i, j] = mass[j, i] = inertia[i * (i + 1) // 2 + i - j]
        jacobian[:3, i] = np.cross(axes[i], position - anchors[i])
        jacobian[3:, i] = axes[i]

    error = np.zeros(6)
    error[:3] = goal[0] - position
    for column in range(3):
        error[3:] += 0.5 * np.cross(rotation[column::3], goal[1:, column])
    velocity = qvel[:ARM_JOINTS]
    wanted = STIFFNESS * error - 2 * np.sqrt(STIFFNESS) * (jacobian @ velocity)
    pull = POSTURE_STIFFNESS * (posture - qpos[:ARM_JOINTS])
    pull -= 2 * np.sqrt(POSTURE_STIFFNESS) * velocity

    mobility = jacobian @ np.linalg.solve(mass, jacobian.T)
    decoupled = mobility.copy()
    decoupled[:3, 3:] = decoupled[3:, :3] = 0
    wrench = np.linalg.solve(decoupled, wanted) - np.linalg.solve(mobility, jacobian @ pull)
    torque = wrench @ jacobian + mass @ pull + bias[:ARM_JOINTS]

    for i in range(ARM_JOINTS):
        ctrl[i] = min(max(torque[i], limits[i, 0]), limits[i, 1])
    for i in range(2):
        fingers[i] = min(max(fingers[i] + (2 * i - 1) * FINGER_SPEED * np.sign(grip), -1.0), 1.0)
        low, high = limits[ARM_JOINTS + i]
        ctrl[ARM_JOINTS + i] = 0.5 * (high + low) + 0.5 * (high - low) * fingers[i]
