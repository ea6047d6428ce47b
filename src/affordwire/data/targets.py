"""A demo's stages, spread over its frames and projected into both cameras (Eq. 2)."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from affordwire.data.containers import target_body
from affordwire.data.demos import Demo
from affordwire.data.stages import find_stages
from affordwire.sim.replay import replay
from affordwire.sim.scene import project

LABEL_VERSION = 3
"""Raised whenever a demo can get other targets or oracle points, so that they are made again."""


@dataclass(frozen=True)
class Targets:
    """A demo in which the gripper handles nothing has one stage, of None and NaN."""

    objects: list[str | None]
    """Each stage's BDDL instance, or the body's name where it is the table or the floor."""
    parts: list[str | None]
    stage: Int[np.ndarray, " frame"]
    points: Float[np.ndarray, "frame 3"]
    """Metres, in the world frame."""
    pixels: Float[np.ndarray, "frame view 2"]
    """(u, v) as a share of the image's side. NaN behind the camera."""


def find_targets(demo: Demo) -> Targets:
    """Label each frame of a demo with the next thing that the gripper or its load touches."""
    seen = replay(demo.scene, demo.states)
    stages = find_stages(seen)
    bodies = [seen.bodies[target_body(stage, seen, demo)] for stage in stages]
    stage = np.searchsorted([stage.end for stage in stages], range(len(demo.states)), side="right")
    points = np.array([stage.target.point for stage in stages] or [np.full(3, np.nan)])[stage]
    return Targets(
        [body.instance or body.name for body in bodies] or [None],
        [body.name for body in bodies] or [None],
        stage,
        points,
        project(points[:, None], seen.camera_positions, seen.camera_rotations, seen.fovy),
    )
