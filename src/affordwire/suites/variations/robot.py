"""`--vary robot`: the arm starts in another pose."""

from dataclasses import dataclass

import mujoco
import numpy as np

from affordwire.errors import AffordwireError
from affordwire.sim.environment import Environment
from affordwire.sim.robot import ARM_JOINTS, GRIP_SITE, ROBOT_BODY

RADIANS = 0.1
"""The length of the change in the seven joint angles, for each level."""
CLEARANCE = 0.1
"""Metres that the fingers stay above the work surface."""
ATTEMPTS = 100


@dataclass(frozen=True)
class Robot:
    level: int = 3
    name: str = "robot"

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        """Leave the arm within its joints' limits, and touching nothing.

        Raises:
            AffordwireError: If it cannot be.
        """
        model, data = environment.model, environment.data
        usual, (low, high) = data.qpos[:ARM_JOINTS].copy(), model.jnt_range[:ARM_JOINTS].T
        lowest = environment.stock.workspace_offset[2] + CLEARANCE
        is_robot = model.body_rootid[model.geom_bodyid] == model.body(ROBOT_BODY).rootid
        for direction in random.standard_normal((ATTEMPTS, ARM_JOINTS)):
            pose = usual + self.level * RADIANS * direction / np.linalg.norm(direction)
            data.qpos[:ARM_JOINTS] = pose
            mujoco.mj_forward(model, data)
            touches = (is_robot[data.contact.geom].sum(axis=1) == 1).any()
            within_limits = ((low < pose) & (pose < high)).all()
            if within_limits and not touches and data.site(GRIP_SITE).xpos[2] > lowest:
                return
        raise AffordwireError(
            f"{environment.task.name} has no room for the arm to start elsewhere. Lower "
            "--vary-level, or leave out --vary robot."
        )
