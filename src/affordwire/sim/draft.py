"""Draft rendering's thinned meshes."""

import mujoco
import numpy as np

CELL_METRES_TIMES_PIXELS = 0.6
"""Sets the clustering cell from the image size: 6 mm at 96 px, about half a third-person pixel."""


def thin_mesh(model: mujoco.MjModel, mesh: int, size: int) -> None:
    """Merge the vertices that share a grid cell, in place, and drop the faces that collapse."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    start, count = model.mesh_faceadr[mesh], model.mesh_facenum[mesh]
    cells = np.floor((vertices - vertices.min(axis=0)) * size / CELL_METRES_TIMES_PIXELS)
    cell_ids = np.ravel_multi_index(tuple(cells.astype(int).T), cells.max(axis=0).astype(int) + 1)
    _, cluster, members = np.unique(cell_ids, return_inverse=True, return_counts=True)
    centres = np.stack([np.bincount(cluster, axis) for axis in vertices.T], axis=1)
    vertices[:] = (centres / members[:, None])[cluster]

    corners = cluster[model.mesh_face[start : start + count]]
    kept = start + np.flatnonzero((corners != np.roll(corners, 1, axis=1)).all(axis=1))
    for faces in (model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord):
        faces[start : start + len(kept)] = faces[kept]
    model.mesh_facenum[mesh] = len(kept)
