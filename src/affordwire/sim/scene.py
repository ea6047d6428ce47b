"""A compiled scene at one moment: where things are, and where they fall in the cameras."""

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.sim.robot import CAMERAS, FINGERS, GRIP_SITE, GRIPPER_PREFIX, HAND_BODY

OBJECT_SUFFIX = "_main"
"""LIBERO names the root body of each object and fixture after its BDDL instance, plus this."""
STOVE_LIT_ANGLE = 0.5


class Scene:
    """Poses a model without simulating it."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.model, self.data = model, mujoco.MjData(model)
        self.cameras = [model.camera(name).id for name in CAMERAS]
        self._grip, self._hand = self.data.site(GRIP_SITE), self.data.body(HAND_BODY)
        self._burners = []
        for site in map(model.site, range(model.nsite)):
            # Recordings keep the markers that teleoperation shows. Observations have none.
            if site.name.startswith(GRIPPER_PREFIX) or self.instance(site.bodyid[0]):
                site.rgba[3] = 0
            knob = site.name.removesuffix("burner") + "button"
            if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, knob) >= 0:
                self._burners.append((site.rgba, model.joint(knob).qposadr[0]))

    def instance(self, body: int) -> str | None:
        """The BDDL instance that `body` is part of. None for the robot and the room."""
        root = self.model.body(self.model.body_rootid[body]).name
        return root.removesuffix(OBJECT_SUFFIX) if root.endswith(OBJECT_SUFFIX) else None

    def pose(self, qpos: Float[np.ndarray, "nq"]) -> None:
        self.data.qpos = qpos
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        self.light_stoves(qpos)

    def restore(self, state: Float[np.ndarray, "state"]) -> None:
        """Take the pose in a recorded state: time, joint positions, joint velocities."""
        self.pose(state[1 : 1 + self.model.nq])

    def light_stoves(self, qpos: Float[np.ndarray, "nq"]) -> None:
        """LIBERO sets a burner's glow from its knob in Python, so no state or XML records it."""
        for rgba, knob in self._burners:
            rgba[3] = qpos[knob] >= STOVE_LIT_ANGLE

    def state(self) -> Float[np.ndarray, "8"]:
        """The robot's state. As in all peers, the quaternion keeps its sign: angles reach 2 pi."""
        cosine, axis = self._hand.xquat[0], self._hand.xquat[1:]
        sine = np.linalg.norm(axis)
        rotation = axis * (2 * np.arctan2(sine, cosine) / sine) if sine else np.zeros(3)
        return np.concatenate([self._grip.xpos, rotation, self.data.qpos[FINGERS]])

    def project(self, point: Float[np.ndarray, "3"]) -> Float[np.ndarray, "view 2"]:
        """Where a world point falls in each view now."""
        poses = self.data.cam_xpos[self.cameras], self.data.cam_xmat[self.cameras]
        return project(point, *poses, self.model.cam_fovy[self.cameras])


def project(
    point: Float[np.ndarray, "*#batch 3"],
    origin: Float[np.ndarray, "*#batch 3"],
    rotation: Float[np.ndarray, "*#batch 9"],
    fovy: Float[np.ndarray, "*#batch"],
) -> Float[np.ndarray, "*batch 2"]:
    """The u* of Eq. 2: a world point's (u, v) in a square pinhole camera. NaN behind the camera.

    A MuJoCo camera looks along -z with x rightward and y upward. The policy's image is mirrored.
    """
    axes = rotation.reshape(*rotation.shape[:-1], 3, 3)
    local = np.einsum("...i,...ij->...j", point - origin, axes)
    depth = np.where(local[..., 2] < 0, -local[..., 2], np.nan)
    return 0.5 - local[..., :2] / (2 * depth * np.tan(np.radians(fovy) / 2))[..., None]
