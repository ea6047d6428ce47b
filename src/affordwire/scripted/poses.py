"""Positions and rotations in the world frame, in metres and radians."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from jaxtyping import Float

Point = Float[np.ndarray, "3"]
Rotation = Float[np.ndarray, "3 3"]

UP = np.array([0, 0, 1.0])
UNTURNED = np.eye(3)
HAND_DOWN = np.array([[0, 1.0, 0], [1, 0, 0], [0, 0, -1]])
"""The hand as episodes start. Its fingers close along its own x, and point along its own z."""


@dataclass(frozen=True)
class Pose:
    position: Point
    rotation: Rotation

    @staticmethod
    def of(frame: Any) -> Pose:
        """Where a MuJoCo body, geom or site is now."""
        return Pose(frame.xpos.copy(), frame.xmat.reshape(3, 3).copy())

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.position + self.rotation @ other.position, self.rotation @ other.rotation)

    def inverse(self) -> Pose:
        return Pose(-self.rotation.T @ self.position, self.rotation.T)

    def shifted(self, offset: Point) -> Pose:
        return Pose(self.position + offset, self.rotation)

    def at_height(self, height: float) -> Pose:
        return self.shifted((height - self.position[2]) * UP)

    def backed_off(self, metres: float) -> Pose:
        """A hand's pose, moved away from where its fingers point."""
        return self.shifted(-metres * self.rotation[:, 2])

    def error(self, goal: Pose) -> Float[np.ndarray, 6]:
        """The shift and the rotation vector that lead to `goal`."""
        turn = rotation_vector(goal.rotation @ self.rotation.T)
        return np.concatenate([goal.position - self.position, turn])


def rotation(vector: Point) -> Rotation:
    """The rotation about `vector`, by its length. SciPy takes ten times as long."""
    quaternion, matrix = np.array([1.0, 0, 0, 0]), np.empty(9)
    mujoco.mju_quatIntegrate(quaternion, vector, 1)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def rotation_vector(matrix: Rotation) -> Point:
    quaternion, vector = np.empty(4), np.empty(3)
    mujoco.mju_mat2Quat(quaternion, matrix.ravel())
    mujoco.mju_quat2Vel(vector, quaternion, 1)
    return vector


def tilt(side: Point, angle: float) -> Rotation:
    """The rotation that leans the vertical by `angle` towards `side`."""
    return rotation(angle * unit(np.cross(UP, side)))


def angle_from_vertical(direction: Point) -> float:
    return float(np.arctan2(np.hypot(*direction[:2]), direction[2]))


def unit(vector: np.ndarray) -> np.ndarray:
    """`vector` at a length of one. Zero stays zero."""
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


def level(vector: Point) -> Point:
    """The horizontal part of `vector`."""
    return vector * [1, 1, 0]
