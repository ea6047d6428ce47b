"""Finding the few triangles of a scene that can change a pixel.

A LIBERO scene has about 300,000 triangles, most of them smaller than a pixel, and a software
renderer lights every one. A triangle that faces away, lies outside the view, falls between the
renderer's sample points or is hidden at each of them leaves no trace, and is quick to tell.
"""

from typing import NamedTuple

import numba
import numpy as np

from affordwire.sim.meshes import Meshes, apply

SLACK = 0.008
"""Pixels by which each test errs towards keeping. Renderers snap corners to 1/256 of a pixel."""
DEPTH_SLACK = 1.0001
LARGE = 24
"""A triangle whose width and height add up to this many pixels is kept without a closer look."""


class Lens(NamedTuple):
    """One way of looking at the scene: straight from a camera, or through a mirror."""

    projection: np.ndarray
    """3 x 4, from a world point to (x * depth, y * depth, depth), with x and y in pixels."""
    window: tuple[float, float, float, float]
    """The left, bottom, right and top of the pixels that it draws."""
    near: float
    mirrored: bool


def mark_visible(
    meshes: Meshes, poses: np.ndarray, lens: Lens, samples: np.ndarray, kept: np.ndarray
) -> None:
    """Set `kept` for each face that may show, given the sample points within a pixel."""
    matrices = lens.projection[:, :3] @ poses
    matrices[..., 3] += lens.projection[:, 3]
    left, bottom, right, top = lens.window
    sides = [[1, 0, -left], [-1, 0, right], [0, 1, -bottom], [0, -1, top]] @ matrices
    normals, centres, extents = sides[..., :3], meshes.boxes[:, None, :3], meshes.boxes[:, None, 3:]
    reach = (normals * centres + abs(normals) * extents).sum(axis=2) + sides[..., 3]
    in_view = np.flatnonzero((reach >= 0).all(axis=1))

    screen = np.empty((len(meshes.vertices), 3), np.float32)
    _project(meshes.vertices, meshes.vertex_starts, in_view, matrices, lens.near, screen)
    faces = _facing(screen, meshes.faces, meshes.face_starts, in_view, lens, len(samples), kept)
    depths = np.full((int(top) + 1, int(right) + 1, len(samples)), 1e30, np.float32)
    if not lens.mirrored:  # A mirror clips faces, so there they hide nothing.
        faces = _showing(screen, meshes.faces, faces, lens, samples, depths, True)
    kept[_showing(screen, meshes.faces, faces, lens, samples, depths, False)] = True


@numba.njit(cache=True, fastmath=True)
def _project(
    vertices: np.ndarray,
    starts: np.ndarray,
    meshes: np.ndarray,
    matrices: np.ndarray,
    near: float,
    screen: np.ndarray,
) -> None:
    for mesh in meshes:
        matrix = matrices[mesh]
        for i in range(starts[mesh], starts[mesh + 1]):
            screen[i, 2] = depth = apply(matrix, 2, vertices, i)
            scale = 1 / max(depth, near)
            screen[i, 0] = apply(matrix, 0, vertices, i) * scale
            screen[i, 1] = apply(matrix, 1, vertices, i) * scale


@numba.njit(cache=True, fastmath=True)
def _facing(
    screen: np.ndarray,
    corners: np.ndarray,
    starts: np.ndarray,
    meshes: np.ndarray,
    lens: Lens,
    grid: int,
    kept: np.ndarray,
) -> np.ndarray:
    """The small faces that look at the camera and span a row and a column of samples.

    Samples lie at the centres of a pixel's `grid` rows and columns. Large faces are kept at once.
    Which way a face goes cannot be predicted, so the loop has no branches.
    """
    left, bottom, right, top = lens.window
    found, count = np.empty(len(corners) + 1, np.uint32), 0
    for mesh in meshes:
        for face in range(starts[mesh], starts[mesh + 1]):
            x, y, z = _corners(screen, corners, face, lens.mirrored)
            span = max(x) - min(x) + max(y) - min(y)
            cut = (min(z) <= lens.near) & (max(z) >= lens.near)
            seen = (min(z) > lens.near) & (_side(x, y, 0, 1, x[2], y[2]) >= -2 * SLACK * span)
            seen &= (max(x) >= left) & (min(x) <= right) & (max(y) >= bottom) & (min(y) <= top)
            kept[face] |= cut | (seen & (span > LARGE))
            found[count] = face
            count += seen & (span <= LARGE) & _straddles(x, grid) & _straddles(y, grid)
    return found[:count]


@numba.njit(cache=True, fastmath=True)
def _showing(
    screen: np.ndarray,
    corners: np.ndarray,
    faces: np.ndarray,
    lens: Lens,
    samples: np.ndarray,
    depths: np.ndarray,
    hide: bool,
) -> np.ndarray:
    """The faces that may cover a sample, and lie no farther than `depths` has it.

    With `hide`, each face also draws its farthest depth at the samples that it surely covers.
    """
    left, bottom, right, top = lens.window
    found, count = np.empty(len(faces) + 1, np.uint32), 0
    for face in faces:
        x, y, z = _corners(screen, corners, face, lens.mirrored)
        x0, x1 = max(min(x) - SLACK, left), min(max(x) + SLACK, right)
        y0, y1 = max(min(y) - SLACK, bottom), min(max(y) + SLACK, top)
        doubt = SLACK * (max(x) - min(x) + max(y) - min(y) + SLACK)
        shows = False
        for row in range(int(y0), int(y1) + 1):
            for column in range(int(x0), int(x1) + 1):
                for sample in range(len(samples)):
                    u, v = column + samples[sample, 0], row + samples[sample, 1]
                    inside = min(_side(x, y, 0, 1, u, v), _side(x, y, 1, 2, u, v))
                    inside = min(inside, _side(x, y, 2, 0, u, v))
                    depth = depths[row, column, sample]
                    shows |= (inside >= -doubt) & (min(z) <= depth)
                    cover = max(z) * DEPTH_SLACK if hide & (inside > doubt) else depth
                    depths[row, column, sample] = min(depth, cover)
        found[count] = face
        count += shows
    return found[:count]


@numba.njit(inline="always")
def _corners(screen: np.ndarray, corners: np.ndarray, face: int, mirrored: bool) -> tuple:
    """A face's three x, y and depths, anticlockwise if it looks at the camera."""
    a, b, c = corners[face, 0], corners[face, 1 + mirrored], corners[face, 2 - mirrored]
    return (
        (screen[a, 0], screen[b, 0], screen[c, 0]),
        (screen[a, 1], screen[b, 1], screen[c, 1]),
        (screen[a, 2], screen[b, 2], screen[c, 2]),
    )


@numba.njit(inline="always")
def _side(x: tuple, y: tuple, i: int, j: int, u: float, v: float) -> float:
    """How far (u, v) is to the left of the edge from corner i to j, times the edge's length."""
    return (x[j] - x[i]) * (v - y[i]) - (y[j] - y[i]) * (u - x[i])


@numba.njit(inline="always")
def _straddles(x: tuple, grid: int) -> bool:
    return np.floor((max(x) + SLACK) * grid - 0.5) >= (min(x) - SLACK) * grid - 0.5
