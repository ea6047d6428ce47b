"""A drawer, door or knob: where its joint takes it, and moving the hand along with it."""

import mujoco
import numpy as np

from affordwire.scripted.arm import Actions, Arm
from affordwire.scripted.poses import UNTURNED, Point, Pose, rotation, unit
from affordwire.scripted.preview import Preview
from affordwire.sim.environment import Environment

LEAD = 0.04
"""Metres by which the hand's goal is ahead of it."""
MAX_STEPS, STALLED_STEPS = 120, 12


class Joint:
    """The moving part of the fixture or region `name`. Values are in metres or radians."""

    def __init__(self, environment: Environment, name: str) -> None:
        model, self._data = environment.model, environment.data
        self.body = environment.moving_part(name)
        self.id = model.body_jntadr[self.body]
        self.slides = model.jnt_type[self.id] == mujoco.mjtJoint.mjJNT_SLIDE
        self.shut, self.open = sorted(model.jnt_range[self.id], key=abs)
        """The ends of its range. A knob is off where a door is shut."""

    @property
    def value(self) -> float:
        return float(self._data.joint(self.id).qpos[0])

    @property
    def axis(self) -> Point:
        return self._data.xaxis[self.id]

    @property
    def outwards(self) -> Point:
        """The direction in which a drawer opens."""
        return self.axis * np.sign(self.open)

    @property
    def anchor(self) -> Point:
        return self._data.xanchor[self.id]

    def motion(self, value: float) -> Pose:
        """The rigid motion that takes the part from where it is to `value`."""
        change = (value - self.value) * self.axis
        if self.slides:
            return Pose(change, UNTURNED)
        return Pose(self.anchor - rotation(change) @ self.anchor, rotation(change))

    def heading(self, point: Point, value: float) -> Point:
        """The direction in which a point of the part sets out for `value`."""
        velocity = self.axis if self.slides else np.cross(self.axis, point - self.anchor)
        return unit(velocity) * np.sign(value - self.value)

    def clearance(self, preview: Preview, hand: Pose, value: float, turning: bool) -> float:
        """The room round a hand that goes with the part to `value`, in metres."""
        least = np.inf
        for between in np.linspace(self.value, value, 5):
            moved = self.motion(between) @ hand
            pose = moved if turning else Pose(moved.position, hand.rotation)
            least = min(least, preview.hand_clearance(pose, touched=self.body))
        return least

    def drive(self, arm: Arm, hand: Pose, value: float, turning: bool) -> Actions:
        """Take the part to `value` with a hand that is at `hand`, until it is there or stuck."""
        part = self._data.body(self.body)
        contact, values = Pose.of(part).inverse() @ hand, [self.value]
        sense = np.sign(value - self.value)
        while len(values) < MAX_STEPS and sense * (value - self.value) > 0:
            hand = Pose.of(part) @ contact
            heading = self.heading(hand.position, value)
            ahead = (arm.position - hand.position) @ heading
            stalled = len(values) > STALLED_STEPS and np.ptp(values[-STALLED_STEPS:]) < 0.002
            if stalled or ahead > 0.05:
                return
            if turning:
                arm.rotation = hand.rotation
            yield arm.towards(hand.position + (ahead + LEAD) * heading)
            values.append(self.value)
