"""A way of looking at the scene: straight from a camera, or through a mirror."""

from typing import NamedTuple

import mujoco
import numpy as np


class View(NamedTuple):
    projection: np.ndarray
    """3 x 4, from a world point to (x * depth, y * depth, depth), with x and y in pixels."""
    eye: np.ndarray
    near: float
    """Nothing is drawn nearer than this many metres."""
    width: int
    height: int
    samples: int
    """1 or 4 a pixel. Each lies in its own row, so a buffer has `height * samples` rows."""
    winding: float = 1.0
    """-1 in a mirror."""

    def matrices(self, poses: np.ndarray) -> np.ndarray:
        """The projection from each geom's own frame."""
        matrices = self.projection[:, :3] @ poses
        matrices[..., 3] += self.projection[:, 3]
        return matrices

    def mirrored(self, point: np.ndarray, normal: np.ndarray) -> "View":
        """The view in a mirror through `point`."""
        reflection = np.eye(4)
        reflection[:3] -= 2 * np.outer(normal, [*normal, -normal @ point])
        eye = reflection[:3] @ [*self.eye, 1]
        return self._replace(projection=self.projection @ reflection, eye=eye, winding=-1.0)

    def cropped(self, left: int, bottom: int, right: int, top: int) -> "View":
        projection = self.projection - np.outer([left, bottom, 0], self.projection[2])
        return self._replace(projection=projection, width=right - left, height=top - bottom)


def camera_view(
    model: mujoco.MjModel, data: mujoco.MjData, camera: int, size: int, samples: int
) -> View:
    half, eye = size / 2, data.cam_xpos[camera].copy()
    focal = half / np.tan(np.radians(model.cam_fovy[camera]) / 2)
    intrinsic = np.array([[focal, 0, -half], [0, focal, -half], [0, 0, -1]])
    turn = intrinsic @ data.cam_xmat[camera].reshape(3, 3).T
    near = model.vis.map.znear * model.stat.extent
    return View(np.column_stack([turn, -turn @ eye]), eye, near, size, size, samples)
