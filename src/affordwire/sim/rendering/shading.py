"""The colour of fragments: corner values are interpolated with perspective, and then textured.

As in OpenGL, a fragment takes its face's values at the pixel's centre, even outside the face.
"""

import numpy as np

from affordwire.sim.jit import Record, Scalar, inline, kernel
from affordwire.sim.rendering.filtering import CUBE_AXES, LOOKUP
from affordwire.sim.rendering.geometry import MESHLET, Geometry
from affordwire.sim.rendering.lighting import light_corners
from affordwire.sim.rendering.textures import Textures
from affordwire.sim.rendering.view import View

PLANES = np.dtype(
    [
        ("divisor", "f8", 3),
        ("colour", "f8", (3, 3)),
        ("coordinates", "f8", (3, 3)),
        ("texture", "i8"),
    ]
)
"""A face's values as linear functions of (x, y, 1), each to be divided by `divisor`."""


def shade(
    fragments: np.ndarray,
    geometry: Geometry,
    geoms: np.ndarray,
    lights: np.ndarray,
    textures: Textures,
    view: View,
) -> np.ndarray:
    """A colour for each fragment, with red in the lowest byte."""
    slots = np.empty(len(geometry.faces), np.uint32)
    listed = np.empty(len(fragments), np.uint32)
    listed = listed[: _list_faces(fragments, slots, listed)]
    faces, owners = geometry.faces.take(listed, axis=0), geometry.owners.take(listed // MESHLET)
    colours = light_corners(faces, owners, geoms, lights, view.eye)
    planes = np.empty(len(faces), PLANES)
    _fit_planes(faces, owners, geoms, view.matrices(geoms["pose"]), colours, planes)
    lookups = np.empty(len(fragments), LOOKUP)
    _interpolate(fragments, slots, planes, textures.levels, textures.cubes, lookups)
    return textures.sample(lookups)


@kernel
def _list_faces(fragments: np.ndarray, slots: np.ndarray, faces: np.ndarray) -> int:
    """List each face once, at its entry in `slots`, which may hold anything to begin with."""
    count = 0
    for fragment in fragments:
        slot = slots[fragment.face]
        if slot >= count or faces[slot] != fragment.face:
            slots[fragment.face], faces[count] = count, fragment.face
            count += 1
    return count


@kernel
def _fit_planes(
    faces: np.ndarray,
    owners: np.ndarray,
    geoms: np.ndarray,
    matrices: np.ndarray,
    colours: np.ndarray,
    out: np.ndarray,
) -> None:
    for slot in range(len(faces)):
        corners, planes = faces[slot], out[slot]
        geom, matrix = geoms[owners[slot]], matrices[owners[slot]]
        a, b, c = _apply(matrix, corners, 0)
        weights = _cross(b, c), _cross(c, a), _cross(a, b)
        _combine(weights, 1.0, 1.0, 1.0, planes.divisor)
        for channel in range(3):
            at = colours[slot, :, channel]
            _combine(weights, at[0], at[1], at[2], planes.colour[channel])
        planes.texture = geom.texture
        if geom.texture >= 0:
            a, b, c = _apply(geom.mapping, corners, 6)
            for axis in range(3):
                _combine(weights, a[axis], b[axis], c[axis], planes.coordinates[axis])


@inline
def _apply(matrix: np.ndarray, corners: np.ndarray, column: int) -> tuple:
    """Three columns of each corner under a 3 x 4 affine map."""
    a, b, c = corners[0, column:], corners[1, column:], corners[2, column:]
    return (
        (_affine(matrix[0], a), _affine(matrix[1], a), _affine(matrix[2], a)),
        (_affine(matrix[0], b), _affine(matrix[1], b), _affine(matrix[2], b)),
        (_affine(matrix[0], c), _affine(matrix[1], c), _affine(matrix[2], c)),
    )


@inline
def _affine(row: np.ndarray, point: np.ndarray) -> float:
    return np.float64(row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3])


@inline
def _cross(a: tuple, b: tuple) -> tuple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _combine(weights: tuple, a: float, b: float, c: float, plane: np.ndarray) -> None:
    for term in range(3):
        plane[term] = a * weights[0][term] + b * weights[1][term] + c * weights[2][term]


@kernel
def _interpolate(
    fragments: np.ndarray,
    slots: np.ndarray,
    planes: np.ndarray,
    levels: np.ndarray,
    cubes: np.ndarray,
    out: np.ndarray,
) -> None:
    block: tuple[Scalar, ...] = np.uint32(0), -1, -1
    footprint = 0.0
    for index in range(len(fragments)):
        fragment, lookup = fragments[index], out[index]
        face = planes[slots[fragment.face]]
        x, y = fragment.x + 0.5, fragment.y + 0.5
        scale = 1 / _at(face.divisor, x, y)
        for channel in range(3):
            lookup.tint[channel] = _at(face.colour[channel], x, y) * scale
        lookup.texture = face.texture
        if face.texture < 0:
            continue
        cube, (s, t, r) = cubes[face.texture], _coordinates(face, x, y)
        if cube:
            lookup.side = side = _side(s, t, r)
            s, t, r = _on_side(side, s, t, r)
            s, t = 0.5 + 0.5 * s / r, 0.5 + 0.5 * t / r
        else:
            lookup.side, s, t = -1, s - np.floor(s), t - np.floor(t)
        lookup.s, lookup.t = (s if s > 0 else 0), (t if t > 0 else 0)  # NaN becomes 0.
        # A block of 2 x 2 pixels shares its first pixel's level of detail.
        here = fragment.face, np.int64(fragment.x) & ~1, np.int64(fragment.y) & ~1
        if here != block:
            block, level = here, levels[face.texture, 0]
            footprint = _footprint(face, here[1] + 0.5, here[2] + 0.5, level, cube)
        lookup.footprint = footprint


@inline
def _at(plane: np.ndarray, x: float, y: float) -> float:
    return plane[0] * x + plane[1] * y + plane[2]


@inline
def _coordinates(face: Record, x: float, y: float) -> tuple:
    scale, planes = 1 / _at(face.divisor, x, y), face.coordinates
    return _at(planes[0], x, y) * scale, _at(planes[1], x, y) * scale, _at(planes[2], x, y) * scale


@inline
def _side(x: float, y: float, z: float) -> int:
    """The side of a cube that a direction meets, in OpenGL's order: +x, -x, +y, -y, +z, -z."""
    if abs(z) >= max(abs(x), abs(y)):
        return 4 + (z < 0)
    return 0 + (x < 0) if abs(x) > abs(y) else 2 + (y < 0)


@inline
def _on_side(side: int, x: float, y: float, z: float) -> tuple:
    """A vector along that side's s and t axes and its outward normal."""
    s, t, n = CUBE_AXES[side, 0], CUBE_AXES[side, 1], CUBE_AXES[side, 2]
    return s[0] * x + s[1] * y + s[2] * z, t[1] * y + t[2] * z, n[0] * x + n[1] * y + n[2] * z


@inline
def _footprint(face: Record, x: float, y: float, level: Record, cube: bool) -> float:
    """The square of the longer step, in texels, to the next pixel along x or y."""
    s, t, r = _coordinates(face, x, y)
    side, longest = _side(s, t, r), 0.0
    for u, v, w in (_coordinates(face, x + 1, y), _coordinates(face, x, y + 1)):
        ds, dt = u - s, v - t
        if cube:
            along_s, along_t, outward = _on_side(side, s, t, r)
            ds, dt, growth = _on_side(side, ds, dt, w - r)
            scale = 1 / outward
            ds = 0.5 * scale * (ds - along_s * growth * scale)
            dt = 0.5 * scale * (dt - along_t * growth * scale)
        longest = max(longest, (ds * level.width) ** 2 + (dt * level.height) ** 2)
    return longest
