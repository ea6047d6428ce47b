"""What touches what in each state of a demo. States are restored one by one, never simulated."""

from dataclasses import dataclass

import mujoco
import numpy as np
from jaxtyping import Bool, Float, Int

from affordwire.sim.robot import FINGER_OF_BODY, GRIPPER_PREFIX, ROBOT_BODY
from affordwire.sim.scene import Scene

DROP_STEP, LONGEST_DROP = 0.003, 0.5
"""Metres by which an object in mid-air is lowered at a time, and in all."""
SUPPORT_COSINE = 0.3
"""A contact supports a body if its normal has at least this upward component."""


@dataclass(frozen=True)
class Body:
    name: str
    instance: str | None
    """The BDDL instance that it is part of. None for the robot and the room."""
    weld: int
    """The body that it is welded to: its free object, drawer, door or knob. 0 if it cannot move."""
    free: bool
    robot: bool
    gripper: bool
    finger: int | None


@dataclass(frozen=True)
class Replay:
    """A demo's contacts and poses, in the world frame. Each contact is listed from both sides.

    Many demos end with an object in the air above its goal. One more frame of contacts, after the
    last recorded one, has what each such object meets when it is lowered straight down.
    """

    bodies: list[Body]
    frames: Int[np.ndarray, " contact"]
    pairs: Int[np.ndarray, "contact 2"]
    points: Float[np.ndarray, "contact 3"]
    supported: Bool[np.ndarray, " contact"]
    """Whether the pair's second body holds up its first."""
    positions: Float[np.ndarray, "frame body 3"]
    quaternions: Float[np.ndarray, "frame body 4"]
    camera_positions: Float[np.ndarray, "frame view 3"]
    camera_rotations: Float[np.ndarray, "frame view 9"]
    fovy: Float[np.ndarray, " view"]


def replay(scene: Scene, states: Float[np.ndarray, "frame state"]) -> Replay:
    """Restore each state in `scene`, and collect its contacts and poses."""
    model, data = scene.model, scene.data
    live = data.xpos, data.xquat, data.cam_xpos, data.cam_xmat
    poses = [np.empty((len(states), *array.shape)) for array in live]
    contacts = []
    for frame, state in enumerate(states):
        scene.restore(state)
        mujoco.mj_collision(model, data)
        contacts.append(_copy_contacts(data))
        for history, array in zip(poses, live, strict=True):
            history[frame] = array
    bodies = describe_bodies(scene)
    landed = _lower_unsupported(scene, bodies)
    contacts.append(tuple(column[landed] for column in _copy_contacts(data)))

    geoms, points, upward = map(np.concatenate, zip(*contacts, strict=True))
    pairs = model.geom_bodyid[geoms]
    return Replay(
        bodies,
        frames=np.repeat(np.arange(len(contacts)), [2 * len(found[0]) for found in contacts]),
        pairs=np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2),
        points=points.repeat(2, axis=0),
        supported=_supported_sides(upward).ravel(),
        positions=poses[0],
        quaternions=poses[1],
        camera_positions=poses[2][:, scene.cameras],
        camera_rotations=poses[3][:, scene.cameras],
        fovy=model.cam_fovy[scene.cameras],
    )


def _copy_contacts(data: mujoco.MjData) -> tuple[np.ndarray, ...]:
    """Each contact's two geoms, its point, and the upward component of its normal."""
    contacts = data.contact
    return contacts.geom.copy(), contacts.pos.copy(), contacts.frame[:, 2].copy()


def _supported_sides(upward: Float[np.ndarray, " contact"]) -> Bool[np.ndarray, "contact 2"]:
    """MuJoCo's normals point from a contact's first geom to its second."""
    return np.stack([upward <= -SUPPORT_COSINE, upward >= SUPPORT_COSINE], axis=1)


def _lower_unsupported(scene: Scene, bodies: list[Body]) -> Bool[np.ndarray, " contact"]:
    """Lower each loose object until it is supported. Returns which contacts omit the robot."""
    model, data = scene.model, scene.data
    weld, robot = np.array([(body.weld, body.robot) for body in bodies]).T
    loose = {body.weld for body in bodies if body.free}
    for steps_left in range(round(LONGEST_DROP / DROP_STEP), -1, -1):
        pairs = model.geom_bodyid[data.contact.geom]
        without_robot = ~robot[pairs].any(axis=1)
        resting = pairs[_supported_sides(data.contact.frame[:, 2]) & without_robot[:, None]]
        falling = list(loose.difference(weld[resting].tolist()))
        if not (falling and steps_left):
            break
        data.qpos[model.jnt_qposadr[model.body_jntadr[falling]] + 2] -= DROP_STEP
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
    return without_robot


def describe_bodies(scene: Scene) -> list[Body]:
    model = scene.model
    free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE].tolist()
    robot = model.body(ROBOT_BODY).id
    return [
        Body(
            name := model.body(body).name,
            scene.instance(body),
            weld := int(model.body_weldid[body]),
            free=weld in free,
            robot=model.body_rootid[body] == robot,
            gripper=name.startswith(GRIPPER_PREFIX),
            finger=FINGER_OF_BODY.get(name),
        )
        for body in range(model.nbody)
    ]
