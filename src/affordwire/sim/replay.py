"""What touches what in each state of a demo. States are restored one by one, never simulated."""

from dataclasses import dataclass

import mujoco
import numpy as np
from jaxtyping import Bool, Float, Int

from affordwire.sim.robot import FINGER_OF_BODY, GRIPPER_PREFIX, ROBOT_BODY
from affordwire.sim.scene import Scene

DROP_STEP, LONGEST_DROP = 0.003, 0.5


@dataclass(frozen=True)
class Body:
    name: str
    instance: str | None
    """The BDDL instance that it is part of. None for the robot and the room."""
    mover: int
    """The body that it moves with: its free object, drawer, door or knob. 0 if it cannot move."""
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
    positions: Float[np.ndarray, "frame body 3"]
    quaternions: Float[np.ndarray, "frame body 4"]
    camera_positions: Float[np.ndarray, "frame view 3"]
    camera_rotations: Float[np.ndarray, "frame view 9"]
    fovy: Float[np.ndarray, " view"]


def replay(scene: Scene, states: Float[np.ndarray, "frame state"]) -> Replay:
    model, data = scene.model, scene.data
    live = data.xpos, data.xquat, data.cam_xpos, data.cam_xmat
    poses = [np.empty((len(states), *array.shape)) for array in live]
    geoms, points = [], []
    for frame, state in enumerate(states):
        scene.restore(state)
        mujoco.mj_collision(model, data)
        contacts = data.contact
        geoms.append(contacts.geom.copy())
        points.append(contacts.pos.copy())
        for history, array in zip(poses, live, strict=True):
            history[frame] = array
    bodies = describe_bodies(scene)
    landed = _land(scene, bodies)
    geoms.append(data.contact.geom[landed])
    points.append(data.contact.pos[landed])
    pairs = model.geom_bodyid[np.concatenate(geoms)]
    return Replay(
        bodies,
        np.repeat(np.arange(len(geoms)), [2 * len(found) for found in geoms]),
        np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2),
        np.concatenate(points).repeat(2, axis=0),
        poses[0],
        poses[1],
        poses[2][:, scene.cameras],
        poses[3][:, scene.cameras],
        model.cam_fovy[scene.cameras],
    )


def _land(scene: Scene, bodies: list[Body]) -> Bool[np.ndarray, " contact"]:
    """Lower the objects that nothing supports until something does. Returns the supports."""
    model, data = scene.model, scene.data
    mover, robot = np.array([(body.mover, body.robot) for body in bodies]).T
    loose = {body.mover for body in bodies if body.free}
    for steps_left in range(round(LONGEST_DROP / DROP_STEP), -1, -1):
        pairs = model.geom_bodyid[data.contact.geom]
        supports = ~robot[pairs].any(axis=1)
        falling = list(loose.difference(mover[pairs[supports]].flat))
        if not (falling and steps_left):
            break
        data.qpos[model.jnt_qposadr[model.body_jntadr[falling]] + 2] -= DROP_STEP
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
    return supports


def describe_bodies(scene: Scene) -> list[Body]:
    model = scene.model
    free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE].tolist()
    robot = model.body(ROBOT_BODY).id
    return [
        Body(
            name := model.body(body).name,
            scene.instance(body),
            mover := int(model.body_weldid[body]),
            free=mover in free,
            robot=model.body_rootid[body] == robot,
            gripper=name.startswith(GRIPPER_PREFIX),
            finger=FINGER_OF_BODY.get(name),
        )
        for body in range(model.nbody)
    ]
