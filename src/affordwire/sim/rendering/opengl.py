"""MuJoCo's own OpenGL renderer, set up as stock LIBERO sets it up."""

import atexit
import copy

import mujoco
import numpy as np
from jaxtyping import UInt8

from affordwire.conventions import Rendering
from affordwire.sim.graphics import open_context
from affordwire.sim.rendering.geoms import COLLISION_GROUP, list_shapes
from affordwire.sim.rendering.meshes import thin_mesh
from affordwire.sim.rendering.renderer import SAMPLES
from affordwire.sim.rendering.textures import probe_textures
from affordwire.sim.scene import Scene

SPARE_GEOMS = 1000
"""Room for what is drawn besides geoms and sites, such as a tendon's segments."""


class OpenGLRenderer:
    """Draws any scene, in a GL context of its own, with the pixels of this machine's driver."""

    def __init__(self, model: mujoco.MjModel, rendering: Rendering) -> None:
        self._rendering = rendering
        self._gl = open_context(rendering.size)
        self._context, self._uploaded = self._upload(model), _baked(model)
        self._picture = mujoco.MjvScene(model, model.ngeom + model.nsite + SPARE_GEOMS)
        self._picture.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = not rendering.draft
        self._options = mujoco.MjvOption()
        self._options.geomgroup[COLLISION_GROUP] = False
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        # The garbage collector would free textures in whichever context was then current.
        atexit.register(self.close)

    def render(self, scene: Scene) -> UInt8[np.ndarray, "view size size 3"]:
        self._gl.make_current()
        if (baked := _baked(scene.model)) != self._uploaded:
            self._context.free()
            self._context, self._uploaded = self._upload(scene.model), baked
        size, everything = self._rendering.size, mujoco.mjtCatBit.mjCAT_ALL
        viewport = mujoco.MjrRect(0, 0, size, size)
        images = np.empty((len(scene.cameras), size, size, 3), np.uint8)
        for camera, image in zip(scene.cameras, images, strict=True):
            self._camera.fixedcamid = camera
            mujoco.mjv_updateScene(
                scene.model,
                scene.data,
                self._options,
                None,
                self._camera,
                everything,
                self._picture,
            )
            mujoco.mjr_render(viewport, self._picture, self._context)
            mujoco.mjr_readPixels(image, None, viewport, self._context)
        return np.ascontiguousarray(images[:, ::-1, ::-1])

    def close(self) -> None:
        atexit.unregister(self.close)
        self._gl.make_current()
        self._context.free()
        self._gl.free()

    def _upload(self, model: mujoco.MjModel) -> mujoco.MjrContext:
        drawn, size, draft = copy.copy(model), self._rendering.size, self._rendering.draft
        drawn.vis.global_.offwidth = drawn.vis.global_.offheight = size
        # A demo's XML may ask for other multisampling than the benchmark's scenes do.
        drawn.vis.quality.offsamples = 0 if draft else SAMPLES
        if not model.light_castshadow.any():
            drawn.vis.quality.shadowsize = 0
        drawn.mesh_graphadr[:] = -1  # Convex hulls are never drawn.
        if draft:
            for mesh in set(list_shapes(model).meshes.tolist()) - {-1}:
                _thin_in_place(drawn, mesh, size)
        context = mujoco.MjrContext(drawn, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        return context


def _baked(model: mujoco.MjModel) -> list[bytes]:
    """The fields that MuJoCo reads only when it fills a context."""
    fields = model.mat_texid, model.mat_texrepeat, model.mat_texuniform, model.light_castshadow
    return [field.tobytes() for field in (*fields, *list_shapes(model), probe_textures(model))]


def _thin_in_place(model: mujoco.MjModel, mesh: int, size: int) -> None:
    vertices, kept = thin_mesh(model, mesh, size)
    model.mesh_vert[model.mesh_vertadr[mesh] :][: len(vertices)] = vertices
    for faces in (model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord):
        faces[model.mesh_faceadr[mesh] :][: len(kept)] = faces[kept]
    model.mesh_facenum[mesh] = len(kept)
