"""The faces of all that is drawn, in drawing order, grouped into meshlets for culling."""

from typing import NamedTuple

import mujoco
import numpy as np

from affordwire.sim.rendering.geoms import Shapes
from affordwire.sim.rendering.meshes import mesh_faces
from affordwire.sim.rendering.primitives import POSITION, Faces, Shape, tessellate

MESHLET = 64
"""How many consecutive faces are culled together."""


class Geometry(NamedTuple):
    """Everything is in its geom's frame. Face f is in meshlet `f // MESHLET`."""

    faces: np.ndarray
    """[face, corner, 9], as in `primitives`. Faces without an area fill a geom's last meshlet."""
    starts: np.ndarray
    """Geom g has the meshlets from `starts[g]` to `starts[g + 1]`."""
    owners: np.ndarray
    """Each meshlet's geom."""
    positions: np.ndarray
    """[meshlet, (corner, axis, face)], so that many faces are projected in one instruction."""
    boxes: np.ndarray
    """[meshlet, 2, 3]: each meshlet's centre and half-sides."""


def build_geometry(model: mujoco.MjModel, shapes: Shapes, draft_size: int | None) -> Geometry:
    """The geometry of the shapes and then the sky. A `draft_size` in pixels thins the meshes."""
    types, meshes = shapes.types.tolist(), shapes.meshes.tolist()
    pieces = [
        mesh_faces(model, mesh, draft_size) if mesh >= 0 else tessellate(shape, size, model)
        for shape, size, mesh in zip(types, shapes.sizes, meshes, strict=True)
    ]
    pieces.append(tessellate(Shape.mjGEOM_CYLINDER.value, np.ones(3), model))
    counts = [-(-len(piece) // MESHLET) for piece in pieces]
    faces = np.concatenate(
        [part for piece in pieces for part in (piece, _filling(piece))], dtype=np.float32
    )
    by_meshlet = faces[..., POSITION].reshape(-1, MESHLET, 3, 3)
    positions = np.ascontiguousarray(by_meshlet.transpose(0, 2, 3, 1))
    low, high = positions.min(axis=1).min(axis=2), positions.max(axis=1).max(axis=2)
    return Geometry(
        faces,
        starts=np.cumsum([0, *counts]),
        owners=np.repeat(np.arange(len(pieces), dtype=np.uint32), counts),
        positions=positions.reshape(len(positions), -1),
        boxes=np.stack([high + low, high - low], axis=1) / 2,
    )


def _filling(piece: Faces) -> Faces:
    """Faces shrunk to the piece's last corner, so that they leave its box as it is."""
    return np.tile(piece[-1:, -1:], (-len(piece) % MESHLET, 3, 1))
