"""Drawing a scene from the two cameras."""

import copy

import mujoco
import numpy as np
from jaxtyping import UInt8

from affordwire.conventions import Rendering
from affordwire.sim.draft import thin_mesh
from affordwire.sim.scene import Scene

class Cameras:
    def __init__(self, model: mujoco.MjModel, rendering: Rendering) -> None:
        self._size = size = rendering.size
        self._gl = mujoco.GLContext(size, size)
        self._gl.make_current()
        drawn = copy.copy(model)
        drawn.vis.global_.offwidth = drawn.vis.global_.offheight = size
        drawn.mesh_graphadr[:] = -1
        if not model.light_castshadow.any():
            drawn.vis.quality.shadowsize = 0
        if rendering.draft:
            drawn.vis.quality.offsamples = 0
            for mesh in range(model.nmesh):
                thin_mesh(drawn, mesh, size)
        self._context = mujoco.MjrContext(drawn, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._picture = mujoco.MjvScene(model, maxgeom=1000)
        self._picture.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = not rendering.draft
        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = 0
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self.hook = lambda *a: None

    def render(self, scene: Scene) -> UInt8[np.ndarray, "view size size 3"]:
        self._gl.make_current()
        viewport = mujoco.MjrRect(0, 0, self._size, self._size)
        images = np.empty((len(scene.cameras), self._size, self._size, 3), np.uint8)
        for camera, image in zip(scene.cameras, images, strict=True):
            self._camera.fixedcamid = camera
            mujoco.mjv_updateScene(
                scene.model, scene.data, self._options, None, self._camera, 7, self._picture
            )
            self.hook(self._picture)
            mujoco.mjr_render(viewport, self._picture, self._context)
            mujoco.mjr_readPixels(image, None, viewport, self._context)
        return np.ascontiguousarray(images[:, ::-1, ::-1])

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()
