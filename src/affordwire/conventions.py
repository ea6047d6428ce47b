"""What images, states and actions mean everywhere in the project.

Images are RGB, rotated by 180 degrees from the raw OpenGL render, which makes them the mirror
image of the true view. A point in an image is (u, v), from 0 to 1 between its outer edges, with u
rightward and v downward; NaN marks a point that is absent or behind the camera.

An action is a change of hand position (3), a change of hand rotation (3) and a gripper command,
each in [-1, 1], at 20 Hz. A state is the hand's world position (3), its axis-angle rotation (3)
and the two finger positions.
"""

from dataclasses import dataclass

VIEWS = ("agentview", "wrist")
IMAGE_CONVENTION = "rotated-180"

ACTION_DIM = 7
STATE_DIM = 8
GRIPPER_OPEN = -1.0
GRIPPER_CLOSED = 1.0

CONTROL_HZ = 20
MUJOCO_VERSION = "3.3.2"


@dataclass(frozen=True)
class Rendering:
    """How the simulator draws the frames that a policy sees."""

    size: int = 256
    """Side of each square view, in pixels."""
    draft: bool = False
    """Thin the meshes and drop multisampling and reflections. Not the benchmark's pixels."""
