"""MuJoCo's planes, boxes and round shapes, cut into the triangles that its renderer draws.

Light is computed at the corners, so the same shape cut in another way has other pixels.
"""

import mujoco
import numpy as np
from jaxtyping import Float

POSITION, NORMAL, SURFACE = slice(0, 3), slice(3, 6), slice(6, 9)
"""The columns of a corner. Texture coordinates are a scaled and shifted copy of `SURFACE`."""
MAX_PLANE_CELLS = mujoco.mjMAXPLANEGRID - 2

Faces = Float[np.ndarray, "face 3 9"]
Grid = Float[np.ndarray, "across along 9"]
Shape = mujoco.mjtGeom


def tessellate(shape: int, size: Float[np.ndarray, "3"], model: mujoco.MjModel) -> Faces:
    """The faces of a primitive with MuJoCo's `size`, anticlockwise as seen from outside."""
    quality = model.vis.quality
    if shape == Shape.mjGEOM_PLANE:
        x, y = (_plane_lines(half, size[2]) for half in size[:2])
        return _triangles(_flat(x, y, 0.0))
    if shape == Shape.mjGEOM_BOX:
        faces = _box(quality.numquads)
    else:
        profiles = _profiles(shape, quality.numstacks)
        faces = np.concatenate([_triangles(_revolve(p, quality.numslices)) for p in profiles])
    if shape == Shape.mjGEOM_CAPSULE:
        height = faces[..., 2]
        shaft = height.clip(-1, 1)
        faces[..., :2] *= size[0]
        faces[..., 2] = shaft * size[1] + (height - shaft) * size[0]
    else:
        sides = half_sides(np.array([shape]), size[None])[0]
        faces[..., POSITION] *= sides
        faces[..., NORMAL] /= sides
    return faces


def half_sides(
    shapes: np.ndarray, sizes: Float[np.ndarray, "geom 3"]
) -> Float[np.ndarray, "geom 3"]:
    """Sizes along x, y and z. MuJoCo gives a round shape's radius only once."""
    sides = sizes.copy()
    tubes = (shapes == Shape.mjGEOM_CYLINDER.value) | (shapes == Shape.mjGEOM_CAPSULE.value)
    sides[tubes] = sizes[tubes][:, [0, 0, 1]]
    spheres = shapes == Shape.mjGEOM_SPHERE.value
    sides[spheres] = sizes[spheres, :1]
    return sides


def bounding_radius(shape: int, size: Float[np.ndarray, "3"]) -> float:
    radii = {
        Shape.mjGEOM_SPHERE.value: size[0],
        Shape.mjGEOM_CAPSULE.value: size[0] + size[1],
        Shape.mjGEOM_CYLINDER.value: np.hypot(size[0], size[1]),
        Shape.mjGEOM_ELLIPSOID.value: size.max(),
        Shape.mjGEOM_BOX.value: np.linalg.norm(size),
    }
    return float(radii[shape])


def _plane_lines(half: float, spacing: float) -> np.ndarray:
    """An even number of whole cells in the middle, and what is left over at each end."""
    spacing = max(spacing, half / MAX_PLANE_CELLS)
    cells = int(half / spacing) // 2 * 2
    return np.array([-half, *(spacing * np.arange(-cells, cells + 1, 2)), half])


def _flat(x: np.ndarray, y: np.ndarray, z: float) -> Grid:
    points = np.stack(np.broadcast_arrays(x[:, None], y, z), axis=-1)
    return np.dstack([points, np.broadcast_to([0, 0, 1], points.shape), points])


def _box(cells: int) -> Faces:
    """The top side comes first, as it is the one that can reflect."""
    lines = np.linspace(-1, 1, cells + 1)
    top = _flat(lines, lines, 1.0).reshape(cells + 1, cells + 1, 3, 3)
    bottom = top[:, ::-1] * [1, 1, -1]
    sides = [top, bottom]
    sides += [side[..., [2, 0, 1]] for side in (top, bottom)]
    sides += [side[..., [0, 2, 1]] * [1, -1, 1] for side in (top, bottom)]
    return np.concatenate([_triangles(side.reshape(cells + 1, cells + 1, 9)) for side in sides])


def _profiles(shape: int, stacks: int) -> list[tuple]:
    """A unit shape's smooth pieces from the bottom up: radius, height, and the normal's two."""
    rise = np.linspace(0, 1, stacks // 2 + 1)
    cosine, sine = np.cos(rise * np.pi / 2), np.sin(rise * np.pi / 2)
    shaft = (1, np.linspace(-1, 1, stacks + 1), 1, 0)
    if shape == Shape.mjGEOM_CYLINDER:
        return [(rise, -1, 0, -1), shaft, (1 - rise, 1, 0, 1)]
    capsule = shape == Shape.mjGEOM_CAPSULE
    upper = (cosine, capsule + sine, cosine, sine)
    lower = (sine, -cosine - capsule, sine, -cosine)
    return [shaft, upper, lower] if capsule else [lower, upper]


def _revolve(profile: tuple, slices: int) -> Grid:
    radius, height, outward, upward = profile
    angle = np.linspace(0, 2 * np.pi, slices + 1)[:, None]
    x, y = np.cos(angle), np.sin(angle)
    point = radius * x, radius * y, height
    return np.stack(np.broadcast_arrays(*point, outward * x, outward * y, upward, *point), axis=-1)


def _triangles(grid: Grid) -> Faces:
    """Two triangles a cell, on the diagonal where Mesa splits a quad."""
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([a, b, d, b, c, d], axis=2).reshape(-1, 3, 9)
