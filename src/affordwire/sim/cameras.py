"""Drawing a scene from the two cameras, as stock LIBERO draws it."""

import atexit
import copy
from functools import cache

import mujoco
import numpy as np
from jaxtyping import UInt8

from affordwire.conventions import Rendering
from affordwire.sim.culling import MAX_GEOMS, REFLECTION, Culler, cullable_geoms
from affordwire.sim.draft import thin_mesh
from affordwire.sim.graphics import open_context, renderer_name
from affordwire.sim.scene import Scene

COLLISION_GROUP = 0
SAMPLES = 4


@cache
def describe_renderer() -> str:
    """What draws the frames on this machine. Frames from two renderers must not be mixed."""
    context = open_context(16)
    name = renderer_name()
    context.free()
    return name.partition(" (")[0].partition("/")[0]


class Cameras:
    """Draws scenes of `model`, or of any model with the same geoms. Each has its own GL context."""

    def __init__(self, model: mujoco.MjModel, rendering: Rendering) -> None:
        self._rendering, size = rendering, rendering.size
        self._gl = open_context(size)
        drawn = copy.copy(model)
        drawn.vis.global_.offwidth = drawn.vis.global_.offheight = size
        drawn.mesh_graphadr[:] = -1  # Convex hulls are never drawn.
        if not model.light_castshadow.any():
            drawn.vis.quality.shadowsize = 0
        visible = np.flatnonzero(
            (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH) & (model.geom_group != COLLISION_GROUP)
        )
        # A demo's XML may ask for other multisampling than the benchmark's scenes do.
        drawn.vis.quality.offsamples = 0 if rendering.draft else SAMPLES
        if rendering.draft:
            for mesh in set(model.geom_dataid[visible]):
                thin_mesh(drawn, mesh, size)
        culled = cullable_geoms(model, visible)

        face_counts = drawn.mesh_facenum.copy()  # Upload only the meshes that are drawn whole.
        drawn.mesh_facenum *= np.isin(
            range(model.nmesh), model.geom_dataid[np.setdiff1d(visible, culled)]
        )
        self._context = mujoco.MjrContext(drawn, mujoco.mjtFontScale.mjFONTSCALE_50)
        drawn.mesh_facenum = face_counts
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

        self._culler = Culler(drawn, culled, size) if len(culled) else None
        self._picture = self._culler.picture if self._culler else mujoco.MjvScene(model, MAX_GEOMS)
        self._options = mujoco.MjvOption()
        self._options.geomgroup[COLLISION_GROUP] = False
        self._options.flags[mujoco.mjtVisFlag.mjVIS_FLEXEDGE] = self._culler is None
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        # The garbage collector would free textures in whichever context was then current.
        atexit.register(self.close)

    def render(self, scene: Scene) -> UInt8[np.ndarray, "view size size 3"]:
        self._gl.make_current()
        size, picture = self._rendering.size, self._picture
        viewport = mujoco.MjrRect(0, 0, size, size)
        images = np.empty((len(scene.cameras), size, size, 3), np.uint8)
        for camera, image in zip(scene.cameras, images, strict=True):
            self._camera.fixedcamid = camera
            everything = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_updateScene(
                scene.model, scene.data, self._options, None, self._camera, everything, picture
            )
            picture.flags[REFLECTION] = not self._rendering.draft
            if self._culler:
                self._culler.cull(scene, camera)
            mujoco.mjr_render(viewport, picture, self._context)
            mujoco.mjr_readPixels(image, None, viewport, self._context)
        return np.ascontiguousarray(images[:, ::-1, ::-1])

    def close(self) -> None:
        atexit.unregister(self.close)
        self._gl.make_current()
        self._context.free()
        self._gl.free()
