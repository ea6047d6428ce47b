"""What a controller makes of recorded actions."""

import numpy as np
from jaxtyping import Bool, Float

from affordwire.embodiment import Embodiment

STILL = 1e-4
"""The norm of a change of pose below which the arm is not asked to move."""


def executed(
    actions: Float[np.ndarray, "step action"], embodiment: Embodiment
) -> Float[np.ndarray, "step action"]:
    """The actions as the controller takes them. Replaying either gives the same motion.

    Each number is clipped to the embodiment's limit. A gripper only reads which side of the middle
    its command is on: in robosuite 0.3 and 5 both close it as 1 does, and 0 holds it.
    """
    limit = embodiment.action_limit or np.inf
    result = np.clip(actions, -limit, limit)
    if embodiment.gripper:
        low, high = sorted(embodiment.gripper)
        command = result[:, -1]
        middle = (low + high) / 2
        result[:, -1] = np.select([command < middle, command > middle], [low, high], command)
    return result


def noops(actions: Float[np.ndarray, "step action"]) -> Bool[np.ndarray, " step"]:
    """OpenVLA's rule: no motion, and either nothing kept yet or the same gripper command."""
    still = np.linalg.norm(actions[:, :-1], axis=1) < STILL
    same_grip = np.diff(actions[:, -1], prepend=0) == 0
    return still & (same_grip | np.logical_and.accumulate(still))
