"""LIBERO-plus's changes to the third-person camera: its pose, and its noise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from affordwire.sim.robot import CAMERAS

if TYPE_CHECKING:
    from affordwire.sim.environment import Environment

PIVOT = np.array([0, 0, 0.8])
DECIMALS = 4
"""LIBERO-plus rounds the camera's pose after each move, and so also where it does not move."""


@dataclass(frozen=True)
class Viewpoint:
    """The five numbers after `_view_` in a task's name. Angles are in degrees."""

    around: int = 0
    up: int = 0
    percent: int = 100
    """The distance from the pivot, as a share of the stock camera's."""
    pan: int = 0
    tilt: int = 0

    name, level = "viewpoint", 1

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        camera = environment.model.camera(CAMERAS[0])
        position, quaternion = camera.pos, camera.quat
        if self.up:
            position, quaternion = _orbit(position, quaternion, "y", -self.up)
        position, quaternion = _orbit(position, quaternion, "z", self.around)
        position = (PIVOT + (position - PIVOT) * self.percent / 100).round(DECIMALS)
        for axis, degrees in ("z", self.pan), ("y", -self.tilt):
            if degrees:
                _, quaternion = _orbit(position, quaternion, axis, degrees)
        environment.appearance.set("camera", CAMERAS[0], "pos", position)
        unit = quaternion / np.linalg.norm(quaternion)
        environment.appearance.set("camera", CAMERAS[0], "quat", unit)


@dataclass(frozen=True)
class SensorNoise:
    level: int
    """The number after `_noise_`, from 1 to 50."""

    name = "sensor noise"

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        from affordwire.sim.corruptions import Corruption

        environment.appearance.noise = Corruption(self.level, int(random.integers(2**32)))


def _orbit(
    position: np.ndarray, quaternion: np.ndarray, axis: str, degrees: int
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.spatial.transform import Rotation

    turn = Rotation.from_euler(axis, degrees, degrees=True)
    turned = turn * Rotation.from_quat(quaternion, scalar_first=True)
    moved = PIVOT + turn.apply(position - PIVOT)
    return moved.round(DECIMALS), turned.as_quat(scalar_first=True).round(DECIMALS)
