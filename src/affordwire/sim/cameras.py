"""Drawing a scene from the two cameras, as stock LIBERO draws it."""

import mujoco
import numpy as np
from jaxtyping import UInt8

from affordwire.conventions import Rendering
from affordwire.sim.rendering.features import unsupported
from affordwire.sim.rendering.opengl import OpenGLRenderer
from affordwire.sim.rendering.renderer import SoftwareRenderer
from affordwire.sim.scene import Scene

RENDERER_VERSION = 1
"""Raise this with any change to the pixels, exact or draft."""


def describe_renderer() -> str:
    """What draws LIBERO's frames, on any machine. Frames from two renderers must not be mixed."""
    return f"affordwire software renderer {RENDERER_VERSION}"


class Cameras:
    """Draws scenes of `model`, or of any model with the same meshes and texture sizes.

    Poses, cameras, lights, colours, materials and sizes are read from the scene at every frame,
    and a texture that is replaced is noticed. After editing a mesh's vertices or a small part of
    a texture, make new `Cameras`.

    A scene with a feature that the software renderer lacks, such as shadows, is drawn by MuJoCo's
    OpenGL renderer. That is much slower without a GPU, and its pixels depend on the driver.
    """

    def __init__(self, model: mujoco.MjModel, rendering: Rendering) -> None:
        self._model, self._rendering = model, rendering
        self._software: SoftwareRenderer | None = None
        self._opengl: OpenGLRenderer | None = None

    def render(self, scene: Scene) -> UInt8[np.ndarray, "view size size 3"]:
        """Both views as RGB, rotated by 180 degrees. Earlier frames have no effect on them.

        Raises:
            AffordwireError: The scene needs OpenGL, which does not start.
        """
        if unsupported(scene.model, scene.cameras):
            self._opengl = self._opengl or OpenGLRenderer(self._model, self._rendering)
            return self._opengl.render(scene)
        self._software = self._software or SoftwareRenderer(self._model, self._rendering)
        return self._software.render(scene)

    def close(self) -> None:
        """Free the buffers, and the GL context if there is one."""
        if self._opengl:
            self._opengl.close()
        self._software = self._opengl = None
