"""What MuJoCo would draw of a scene: its geoms, then its sites, then the sky."""

from typing import NamedTuple

import mujoco
import numpy as np

from affordwire.sim.rendering.primitives import Shape, bounding_radius, half_sides

COLLISION_GROUP, LAST_SHOWN_GROUP = 0, 2
OPAQUE = 0.995
"""MuJoCo blends a geom whose alpha is below this."""
DEFAULT_RGBA = np.array([0.5, 0.5, 0.5, 1], np.float32)
DEFAULT_FINISH = np.array([0, 0.5, 0.5, 0], np.float32)
"""Emission, specular, shininess and reflectance of a geom without a material."""
POSE_STEP = 2.0**-24
"""Poses are rounded to this, the precision of OpenGL's near 1, so that what rests stays still."""
SKY_RADIUS = 0.7
"""As a share of the distance to the far plane."""
SKY_AXES = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])

GEOM = np.dtype(
    [
        ("pose", "f4", (3, 4)),
        ("rgba", "f4", 4),
        ("emission", "f4"),
        ("specular", "f4"),
        ("shininess", "f4"),
        ("reflectance", "f4"),
        ("lit", "f4"),
        ("winding", "f4"),  # 1 where the front of each face is drawn, and -1 for its back.
        ("texture", "i4"),  # -1 without one.
        ("mapping", "f4", (3, 4)),  # From a corner's surface columns to texture coordinates.
    ]
)


class Shapes(NamedTuple):
    """The geoms and sites in the groups that LIBERO shows. The sky is not among them."""

    rows: np.ndarray
    """Indices into the model's geoms followed by its sites."""
    types: np.ndarray
    sizes: np.ndarray
    meshes: np.ndarray
    """-1 for a primitive."""


def list_shapes(model: mujoco.MjModel) -> Shapes:
    groups = np.concatenate([model.geom_group, model.site_group])
    shown = groups <= LAST_SHOWN_GROUP
    shown[: model.ngeom] &= model.geom_group > COLLISION_GROUP
    rows = np.flatnonzero(shown)
    types = np.concatenate([model.geom_type, model.site_type])[rows]
    sizes = np.concatenate([model.geom_size, model.site_size])[rows]
    meshes = model.geom_dataid.take(rows, mode="clip")
    return Shapes(rows, types, sizes, np.where(types == Shape.mjGEOM_MESH.value, meshes, -1))


def list_geoms(model: mujoco.MjModel, data: mujoco.MjData, shapes: Shapes) -> np.ndarray:
    """A `GEOM` for each of the shapes, and a last one for the sky, which `seen_from` places."""

    def pick(of_geoms: np.ndarray, of_sites: np.ndarray) -> np.ndarray:
        return np.concatenate([of_geoms, of_sites])[shapes.rows]

    table = np.zeros(len(shapes.rows) + 1, GEOM)
    geoms, materials = table[:-1], pick(model.geom_matid, model.site_matid)
    rotations = pick(data.geom_xmat, data.site_xmat).reshape(-1, 3, 3)
    poses = np.dstack([rotations, pick(data.geom_xpos, data.site_xpos)])
    geoms["pose"] = np.rint(poses / POSE_STEP) * POSE_STEP + 0.0  # The sum turns -0 into 0.
    geoms["lit"] = geoms["winding"] = 1

    # Each table gets a last row, which a material of -1 picks.
    own = pick(model.geom_rgba, model.site_rgba)
    inherited = np.vstack([model.mat_rgba, DEFAULT_RGBA])[materials]
    geoms["rgba"] = np.where((own == DEFAULT_RGBA).all(axis=1, keepdims=True), inherited, own)
    finishes = model.mat_emission, model.mat_specular, model.mat_shininess, model.mat_reflectance
    finish = np.vstack([np.column_stack(finishes), DEFAULT_FINISH])[materials]
    geoms["emission"], geoms["specular"], geoms["shininess"], geoms["reflectance"] = finish.T
    textures = model.mat_texid[:, mujoco.mjtTextureRole.mjTEXROLE_RGB.value]
    geoms["texture"] = np.append(textures, -1)[materials]

    textured = np.flatnonzero(geoms["texture"] >= 0)
    chosen = Shapes(*(column[textured] for column in shapes))
    geoms["mapping"][textured] = _mappings(model, chosen, materials[textured], textures)
    table[-1] = _sky(model)
    return table


def seen_from(geoms: np.ndarray, shapes: Shapes, eye: np.ndarray) -> np.ndarray:
    """A copy with the sky round the eye, and any plane above the eye faint and turned over."""
    geoms = geoms.copy()
    geoms["pose"][-1, :, 3] = eye
    for plane in np.flatnonzero(shapes.types == Shape.mjGEOM_PLANE.value):
        pose = geoms["pose"][plane]
        if (eye - pose[:, 3]) @ pose[:, 2] < 0:
            geoms["rgba"][plane, 3] *= 0.3
            geoms["winding"][plane] = -1
    return geoms


def list_transparent(
    model: mujoco.MjModel, shapes: Shapes, geoms: np.ndarray, eye: np.ndarray
) -> np.ndarray:
    """The geoms to blend: by the distance to their bounding spheres, with planes last."""

    def distance(geom: int) -> float:
        row, shape = shapes.rows[geom], int(shapes.types[geom])
        if shape == Shape.mjGEOM_PLANE:
            return np.inf
        if row < model.ngeom:
            radius = model.geom_rbound[row]
        else:
            radius = bounding_radius(shape, shapes.sizes[geom])
        return float(np.linalg.norm(geoms["pose"][geom, :, 3] - eye) - radius)

    alpha = geoms["rgba"][:, 3]
    return np.array(sorted(np.flatnonzero((alpha < OPAQUE) & (alpha != 0)).tolist(), key=distance))


def has_texcoords(model: mujoco.MjModel, shapes: Shapes) -> np.ndarray:
    return np.append(model.mesh_texcoordadr, -1)[shapes.meshes] >= 0


def _mappings(
    model: mujoco.MjModel, shapes: Shapes, materials: np.ndarray, textures: np.ndarray
) -> np.ndarray:
    """A flat texture is projected along z, and a cube from the centre, unless a mesh maps it."""
    sides = half_sides(shapes.types, shapes.sizes)
    scales = np.where(model.mat_texuniform[materials, None], sides, 1)
    true_size = (shapes.meshes >= 0) | (shapes.types == Shape.mjGEOM_PLANE.value)
    repeats = model.mat_texrepeat[materials] / np.where(true_size[:, None], sides[:, :2], 1)
    flat = model.tex_type[textures[materials]] == mujoco.mjtTexture.mjTEXTURE_2D.value
    scales[flat, :2] *= repeats[flat] * [0.5, -0.5]
    mappings = scales[..., None] * np.eye(3, 4)
    mappings[flat, :2, 3] = -0.5
    mappings[has_texcoords(model, shapes)] = np.eye(3, 4)
    return mappings


def _sky(model: mujoco.MjModel) -> np.ndarray:
    """The inside of a cylinder that shows the first skybox. Invisible if there is none."""
    sky = np.zeros((), GEOM)
    skyboxes = np.flatnonzero(model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX.value)
    sky["pose"][:, :3] = SKY_RADIUS * model.vis.map.zfar * model.stat.extent * np.eye(3)
    sky["rgba"], sky["texture"] = (1, skyboxes[0]) if len(skyboxes) else (0, -1)
    sky["emission"], sky["winding"] = 1, -1
    sky["mapping"][:, :3] = SKY_AXES
    return sky
