"""A model's meshes as faces, whole or thinned for draft frames."""

import mujoco
import numpy as np
from jaxtyping import Float, Int

from affordwire.sim.jit import kernel
from affordwire.sim.rendering.primitives import Faces

CREASE = 0.8
"""MuJoCo shades an untextured corner flat where its normal's cosine to the face's is below this."""
CELL_METRES_TIMES_PIXELS = 0.6
"""Sets the clustering cell from the image size: 6 mm at 96 px, about half a third-person pixel."""


def thin_mesh(
    model: mujoco.MjModel, mesh: int, size: int
) -> tuple[Float[np.ndarray, "vertex 3"], Int[np.ndarray, "face"]]:
    """Merge the vertices that share a grid cell. Returns them, and the faces that keep an area."""
    vertices, rows = _whole(model, mesh)
    cells = np.floor((vertices - vertices.min(axis=0)) * size / CELL_METRES_TIMES_PIXELS)
    cell_ids = np.ravel_multi_index(tuple(cells.astype(int).T), cells.max(axis=0).astype(int) + 1)
    _, cluster, members = np.unique(cell_ids, return_inverse=True, return_counts=True)
    centres = np.stack([np.bincount(cluster, axis) for axis in vertices.T], axis=1)
    a, b, c = cluster[model.mesh_face[rows].T]
    merged = (centres / members[:, None]).astype(np.float32)[cluster]
    return merged, rows[(a != b) & (b != c) & (c != a)]


def mesh_faces(model: mujoco.MjModel, mesh: int, draft_size: int | None) -> Faces:
    """The mesh's faces, thinned for frames of `draft_size` pixels if that is given."""
    vertices, rows = thin_mesh(model, mesh, draft_size) if draft_size else _whole(model, mesh)
    faces = np.zeros((len(rows), 3, 9), np.float32)
    normals = model.mesh_normal[model.mesh_normaladr[mesh] :]
    _gather(vertices, model.mesh_face, rows, faces, 0)
    _gather(normals, model.mesh_facenormal, rows, faces, 3)
    if (start := model.mesh_texcoordadr[mesh]) >= 0:
        _gather(model.mesh_texcoord[start:], model.mesh_facetexcoord, rows, faces, 6)
    else:
        _gather(vertices, model.mesh_face, rows, faces, 6)
        _flatten_creases(faces)
    return faces


def _whole(model: mujoco.MjModel, mesh: int) -> tuple[np.ndarray, np.ndarray]:
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    return vertices, model.mesh_faceadr[mesh] + np.arange(model.mesh_facenum[mesh])


@kernel
def _gather(
    values: np.ndarray, indices: np.ndarray, rows: np.ndarray, faces: np.ndarray, column: int
) -> None:
    for face in range(len(rows)):
        for corner in range(3):
            index = indices[rows[face], corner]
            for axis in range(values.shape[1]):
                faces[face, corner, column + axis] = values[index, axis]


@kernel
def _flatten_creases(faces: np.ndarray) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        length = np.sqrt(x * x + y * y + z * z)
        for corner in (a, b, c):
            if corner[3] * x + corner[4] * y + corner[5] * z < CREASE * length:
                corner[3], corner[4], corner[5] = x / length, y / length, z / length
