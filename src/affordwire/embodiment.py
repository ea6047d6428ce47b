"""A robot as a policy sees it: its cameras, its actions, its state and its control rate."""

from dataclasses import dataclass

from affordwire.conventions import CONTROL_HZ, GRIPPER_CLOSED, GRIPPER_OPEN, VIEWS

MAX_SIDE = 2048


@dataclass(frozen=True)
class Embodiment:
    """What a dataset and a checkpoint record of their robot."""

    name: str
    cameras: tuple[str, ...]
    """The views, in the order in which a policy takes them."""
    actions: tuple[str, ...]
    """The name of each number in an action."""
    state: tuple[str, ...]
    """The name of each number in the robot's state."""
    control_hz: float
    """Actions a second."""
    action_limit: float | None = None
    """The controller clips each number of an action to this magnitude. None if it does not."""
    gripper: tuple[float, float] | None = None
    """The commands for open and for closed, if the last number of an action is such a switch."""
    hand_position: tuple[int, ...] = ()
    """The indices of the hand's position in the state."""
    fingers: tuple[int, int] | None = None
    """The indices of two finger positions in the state, whose difference is the opening."""

    @property
    def view_shape(self) -> str:
        """LIBERO's views are square. Another robot's are stretched, as in its dataset."""
        return "side, side, 3" if self == PANDA else "height, width, 3"

    def takes(self, view: object) -> bool:
        """Whether this is an array of uint8 with the `view_shape`."""
        match getattr(view, "shape", None), str(getattr(view, "dtype", None)):
            case (height, width, 3), "uint8" if (
                0 < min(height, width) <= max(height, width) <= MAX_SIDE
            ):
                return height == width or self != PANDA
        return False


PANDA = Embodiment(
    name="libero-panda",
    cameras=VIEWS,
    actions=("dx", "dy", "dz", "drx", "dry", "drz", "gripper"),
    state=("x", "y", "z", "rx", "ry", "rz", "finger_1", "finger_2"),
    control_hz=CONTROL_HZ,
    action_limit=1.0,
    gripper=(GRIPPER_OPEN, GRIPPER_CLOSED),
    hand_position=(0, 1, 2),
    fingers=(6, 7),
)
"""LIBERO's Franka Panda under its operational-space controller."""
