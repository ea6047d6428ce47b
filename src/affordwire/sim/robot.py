"""How LIBERO's Panda is named and laid out in every scene."""

ARM_JOINTS = 7
FINGERS = slice(ARM_JOINTS, ARM_JOINTS + 2)
"""Where the two finger joints lie in `qpos`."""

ROBOT_BODY = "robot0_base"
HAND_BODY = "robot0_right_hand"
GRIP_SITE = "gripper0_grip_site"
GRIPPER_PREFIX = "gripper0_"
FINGER_OF_BODY = {
    "gripper0_leftfinger": 0,
    "gripper0_finger_joint1_tip": 0,
    "gripper0_rightfinger": 1,
    "gripper0_finger_joint2_tip": 1,
}
CAMERAS = ("agentview", "robot0_eye_in_hand")
"""MuJoCo's names for `conventions.VIEWS`."""
