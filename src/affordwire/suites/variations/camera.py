"""`--vary camera`: the third-person camera orbits the point of the work surface that it faces."""

from dataclasses import dataclass

import mujoco
import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from affordwire.sim.environment import Environment
from affordwire.sim.robot import CAMERAS
from affordwire.sim.scene import project
from affordwire.suites.variations.workspace import SOLID_GROUP, VIEW_MARGIN

AZIMUTH, ELEVATION, DISTANCE = 8.0, 2.0, 0.05
"""The most for each level: degrees, degrees, and a share of the distance."""
CANDIDATES = 24
NEAR = 0.1
"""Metres from a thing's centre within which a ray counts as having reached it."""

Pose = tuple[Float[np.ndarray, "3"], Rotation]


@dataclass(frozen=True)
class Camera:
    level: int = 3
    name: str = "camera"

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        """Take the first of some random poses that shows the most of what the goal names."""
        mujoco.mj_kinematics(environment.model, environment.data)
        poses = [self._orbit(environment, random) for _ in range(CANDIDATES)]
        position, facing = max(poses, key=lambda pose: _things_shown(environment, pose))
        environment.appearance.set("camera", CAMERAS[0], "pos", position)
        environment.appearance.set("camera", CAMERAS[0], "quat", facing.as_quat(scalar_first=True))

    def _orbit(self, environment: Environment, random: np.random.Generator) -> Pose:
        camera = environment.model.camera(CAMERAS[0])
        facing = Rotation.from_quat(camera.quat, scalar_first=True)
        right, _, back = facing.as_matrix().T
        arm = back * (camera.pos[2] - environment.stock.workspace_offset[2]) / max(back[2], 0.1)
        around, up, away = self.level * random.uniform(0.5, 1, 3) * random.choice([-1, 1], 3)
        turn = Rotation.from_rotvec([0, 0, AZIMUTH * around], degrees=True)
        turn *= Rotation.from_rotvec(ELEVATION * up * right, degrees=True)
        return camera.pos - arm + turn.apply(arm) * (1 + DISTANCE * away), turn * facing


def _things_shown(environment: Environment, pose: Pose) -> int:
    model, data, (eye, facing), shown = environment.model, environment.data, pose, 0
    for name in {name for _, *names in environment.goal for name in names}:
        point, geom = environment.position(name), np.zeros(1, np.int32)
        place = project(point, eye, facing.as_matrix().ravel(), model.camera(CAMERAS[0]).fovy[0])
        reached = mujoco.mj_ray(model, data, eye, point - eye, SOLID_GROUP, 1, -1, geom)
        hidden = reached >= 0 and (1 - reached) * np.linalg.norm(point - eye) > NEAR
        shown += bool((abs(place - 0.5) < 0.5 - VIEW_MARGIN).all() and not hidden)
    return shown
