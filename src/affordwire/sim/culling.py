"""Handing MuJoCo's renderer only the triangles that a camera can see.

MuJoCo draws a mesh from a list fixed at start-up, but a flex from arrays that it reads at every
frame. So each mesh in the picture is replaced by a flex that holds just its visible triangles.
A flex is placed before OpenGL gets it, so where two faces coincide, or on an edge, a pixel
may round the other way.
"""

import itertools

import mujoco
import numpy as np

from affordwire.sim.graphics import renderer_name, sample_points
from affordwire.sim.meshes import gather, place_faces
from affordwire.sim.scene import Scene
from affordwire.sim.sieve import Lens, mark_visible

MAX_GEOMS = 1000
REFLECTION = mujoco.mjtRndFlag.mjRND_REFLECTION
OPAQUE = 0.995
"""MuJoCo blends a geom whose alpha is below this."""
FLEX = """<flex name="{}" dim="2" body="world" vertex="0 0 0 1 0 0 0 1 0" element="0 1 2"/>"""


def cullable_geoms(model: mujoco.MjModel, geoms: np.ndarray) -> np.ndarray:
    """Those mesh `geoms` that look the same as flexes, where the current renderer gains by that."""
    if "llvmpipe" not in renderer_name():
        return np.empty(0, int)  # A GPU draws every triangle sooner than they can be sieved.
    if model.light_castshadow.any() or model.nflex or model.nskin:
        return np.empty(0, int)
    material = model.geom_matid[geoms]
    textured = (material >= 0) & (model.mat_texid[material] >= 0).any(axis=1)
    mapped = model.mesh_texcoordadr[model.geom_dataid[geoms]] >= 0
    alpha = np.minimum(
        model.geom_rgba[geoms, 3], np.where(material >= 0, model.mat_rgba[material, 3], 1)
    )
    return geoms[(mapped | ~textured) & (alpha >= OPAQUE)]


class Culler:
    """Thins the mesh `geoms` in its `picture`. Make it with the renderer's buffer bound."""

    def __init__(self, model: mujoco.MjModel, geoms: np.ndarray, size: int) -> None:
        self._size, self._geoms = size, geoms
        self._flex_of = {int(geom): flex for flex, geom in enumerate(geoms)}
        self._meshes = gather(model, geoms)
        self._samples = sample_points()
        self.picture = _roomy_picture(np.diff(self._meshes.face_starts))
        self._slots = self.picture.geoms

    def cull(self, scene: Scene, camera: int) -> None:
        """Thin the picture, which `mjv_updateScene` has just filled for `camera`."""
        picture, data = self.picture, scene.data
        drawn = self._slots[: picture.ngeom]
        lenses = [self._straight(scene, camera)]
        if picture.flags[REFLECTION]:
            lenses += _mirrored(lenses[0], drawn, data.cam_xpos[camera])
            picture.flags[REFLECTION] = len(lenses) > 1

        poses = np.dstack([data.geom_xmat.reshape(-1, 3, 3), data.geom_xpos]).take(self._geoms, 0)
        kept = np.zeros(len(self._meshes.faces), bool)
        for lens in lenses:
            mark_visible(self._meshes, poses, lens, self._samples, kept)
        tables = picture.flexface, picture.flexnormal, picture.flextexcoord
        counts = place_faces(self._meshes, poses, kept, *tables)
        picture.flexfaceused, picture.flexfaceadr = counts, counts.cumsum() - counts
        for geom in drawn:
            if geom.type == mujoco.mjtGeom.mjGEOM_MESH.value and geom.objid in self._flex_of:
                geom.type, geom.objid = mujoco.mjtGeom.mjGEOM_FLEX, self._flex_of[geom.objid]

    def _straight(self, scene: Scene, camera: int) -> Lens:
        model, half = scene.model, self._size / 2
        focal = half / np.tan(np.radians(model.cam_fovy[camera]) / 2)
        intrinsic = np.array([[focal, 0, -half], [0, focal, -half], [0, 0, -1]])
        turn = intrinsic @ scene.data.cam_xmat[camera].reshape(3, 3).T
        projection = np.column_stack([turn, -turn @ scene.data.cam_xpos[camera]])
        window = 0.0, 0.0, 2 * half, 2 * half
        return Lens(projection, window, model.vis.map.znear * model.stat.extent, mirrored=False)


def _mirrored(lens: Lens, drawn: tuple[mujoco.MjvGeom, ...], eye: np.ndarray) -> list[Lens]:
    """The view through the one geom that MuJoCo lets reflect, if the camera sees it."""
    for geom in drawn:
        is_box = geom.type == mujoco.mjtGeom.mjGEOM_BOX
        if geom.reflectance <= 0 or geom.rgba[3] < OPAQUE:
            continue
        if is_box or (geom.type == mujoco.mjtGeom.mjGEOM_PLANE and _faces(geom, geom.pos, eye)):
            break
    else:
        return []
    normal = geom.mat[:, 2].astype(float)
    centre = geom.pos + is_box * geom.size[2] * normal
    if not _faces(geom, centre, eye):
        return []
    corners = centre + (list(itertools.product([-1, 1], repeat=2)) * geom.size[:2]) @ geom.mat.T[:2]
    *seen, depth = lens.projection @ np.column_stack([corners, np.ones(4)]).T
    window = np.array(lens.window)
    if geom.size[:2].all():  # A plane without a size has no end.
        if depth.max() < lens.near:
            return []
        if depth.min() > lens.near:
            low, high = (seen / depth).min(axis=1) - 1, (seen / depth).max(axis=1) + 1
            window = np.concatenate([np.maximum(low, window[:2]), np.minimum(high, window[2:])])
    if (window[:2] >= window[2:]).any():
        return []
    reflection = np.eye(4)
    reflection[:3] -= 2 * np.outer(normal, [*normal, -normal @ centre])
    return [Lens(lens.projection @ reflection, tuple(window.tolist()), lens.near, mirrored=True)]


def _faces(geom: mujoco.MjvGeom, point: np.ndarray, eye: np.ndarray) -> bool:
    return bool((eye - point) @ geom.mat[:, 2] >= 0)


def _roomy_picture(face_counts: np.ndarray) -> mujoco.MjvScene:
    """A picture with a flex for each mesh. MuJoCo sizes those from a model, so it gets a decoy."""
    flexes = "".join(FLEX.format(index) for index in range(len(face_counts)))
    decoy = mujoco.MjModel.from_xml_string(f"<mujoco><deformable>{flexes}</deformable></mujoco>")
    decoy.flex_elemnum = face_counts // 2 + 1  # It allows two faces an element.
    return mujoco.MjvScene(decoy, MAX_GEOMS)
