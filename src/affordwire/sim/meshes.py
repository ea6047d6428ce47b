"""The triangles of many mesh geoms in one set of tables, shaded as MuJoCo shades them."""

from typing import NamedTuple

import mujoco
import numba
import numpy as np

CREASE = 0.8
"""MuJoCo shades an untextured corner flat where its normal's cosine to the face's is below this."""


class Meshes(NamedTuple):
    """Mesh i has the rows from `*_starts[i]` to `*_starts[i + 1]`, in its geom's frame."""

    vertex_starts: np.ndarray
    face_starts: np.ndarray
    boxes: np.ndarray
    """Each mesh's centre and half-sides."""
    vertices: np.ndarray
    faces: np.ndarray
    shading: np.ndarray
    """The normal (3) and texture coordinates (2) at each corner of each face."""


def gather(model: mujoco.MjModel, geoms: np.ndarray) -> Meshes:
    vertices, faces, shading = zip(
        *(_read(model, mesh) for mesh in model.geom_dataid[geoms]), strict=True
    )
    vertex_starts = np.cumsum([0, *map(len, vertices)])
    return Meshes(
        vertex_starts,
        np.cumsum([0, *map(len, faces)]),
        model.geom_aabb[geoms],
        np.concatenate(vertices),
        np.concatenate(
            [rows + start for rows, start in zip(faces, vertex_starts, strict=False)]
        ).astype(np.uint32),
        np.concatenate(shading),
    )


def _read(model: mujoco.MjModel, mesh: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[rows]
    shading = np.zeros((len(faces), 3, 5), np.float32)
    normals = model.mesh_normal[model.mesh_normaladr[mesh] :].take(model.mesh_facenormal[rows], 0)
    if (start := model.mesh_texcoordadr[mesh]) >= 0:
        shading[..., 3:] = model.mesh_texcoord[start:].take(model.mesh_facetexcoord[rows], 0)
    else:
        a, b, c = vertices.take(faces.T, 0)
        flat = np.cross(b - a, c - a)
        flat /= np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-30)
        smooth = np.einsum("fci,fi->fc", normals, flat) >= CREASE
        normals = np.where(smooth[..., None], normals, flat[:, None])
    shading[..., :3] = normals
    return vertices, faces, shading


@numba.njit(cache=True, fastmath=True)
def place_faces(
    meshes: Meshes,
    poses: np.ndarray,
    kept: np.ndarray,
    positions: np.ndarray,
    normals: np.ndarray,
    texcoords: np.ndarray,
) -> np.ndarray:
    """Write the kept faces' corners in the world frame. Returns how many each mesh has."""
    counts = np.zeros(len(poses), np.int32)
    shading = meshes.shading.reshape(-1, 5)
    corner = mesh = 0
    for face in range(len(kept)):
        if not kept[face]:
            continue
        while face >= meshes.face_starts[mesh + 1]:
            mesh += 1
        counts[mesh] += 1
        pose = poses[mesh]
        for k in range(3):
            for axis in range(3):
                positions[3 * corner + axis] = apply(
                    pose, axis, meshes.vertices, meshes.faces[face, k]
                )
                normals[3 * corner + axis] = _dot(pose, axis, shading, 3 * face + k)
            for axis in range(2):
                texcoords[2 * corner + axis] = shading[3 * face + k, 3 + axis]
            corner += 1
    return counts


@numba.njit(inline="always")
def apply(matrix: np.ndarray, row: int, points: np.ndarray, i: int) -> float:
    """One coordinate of point i under a 3 x 4 affine map."""
    return _dot(matrix, row, points, i) + matrix[row, 3]


@numba.njit(inline="always")
def _dot(first: np.ndarray, i: int, second: np.ndarray, j: int) -> float:
    return first[i, 0] * second[j, 0] + first[i, 1] * second[j, 1] + first[i, 2] * second[j, 2]
