"""What the software renderer cannot draw. No scene of LIBERO has any of it."""

import mujoco
import numpy as np

from affordwire.sim.rendering.geoms import has_texcoords, list_shapes
from affordwire.sim.rendering.primitives import Shape

MAX_LIGHTS = 8
WIDEST_CUTOFF = 90
NOT_DRAWN = Shape.mjGEOM_HFIELD.value, Shape.mjGEOM_SDF.value


def unsupported(model: mujoco.MjModel, cameras: list[int]) -> list[str]:
    """The features of `model` and its `cameras` that only MuJoCo's OpenGL renderer has."""
    shapes, active = list_shapes(model), model.light_active.astype(bool)
    planes = shapes.sizes[shapes.types == Shape.mjGEOM_PLANE.value]
    textures = model.mat_texid[:, mujoco.mjtTextureRole.mjTEXROLE_RGB.value]
    materials = model.geom_matid[shapes.rows[has_texcoords(model, shapes)]]
    mapped = np.append(textures, -1)[materials]
    cubes = model.tex_type != mujoco.mjtTexture.mjTEXTURE_2D.value
    found = {
        "shadows": model.light_castshadow[active].any(),
        "over 8 lights": active.sum() + model.vis.headlight.active > MAX_LIGHTS,
        "point lights": (model.light_cutoff[active] > WIDEST_CUTOFF).any(),
        "flexes or skins": model.nflex or model.nskin,
        "tendons": (model.wrap_type == mujoco.mjtWrap.mjWRAP_SITE.value).any(),
        "height fields or SDFs": (shapes.types[:, None] == NOT_DRAWN).any(),
        "endless planes": (planes[:, :2] <= 0).any(),
        "textures with alpha": (model.tex_nchannel != 3).any(),
        "cube textures on mapped meshes": cubes[mapped[mapped >= 0]].any(),
        "orthographic cameras": model.cam_orthographic[cameras].any(),
        "camera intrinsics": model.cam_sensorsize[cameras].any(),
    }
    return [feature for feature, present in found.items() if present]
