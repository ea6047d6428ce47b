"""Scan conversion: from faces to the runs of samples that they cover.

Most of a LIBERO scene's 300,000 faces are smaller than a pixel. Meshlets outside the view are
skipped whole, and vector code drops the faces that look away or fall between the samples.
"""

import numpy as np

from affordwire.sim.jit import Scalar, inline, kernel
from affordwire.sim.rendering.geometry import MESHLET, Geometry
from affordwire.sim.rendering.view import View

SPAN = np.dtype(
    [
        ("face", "u4"),
        ("row", "u4"),
        ("start", "u4"),
        ("stop", "u4"),
        ("nearness", "f4"),  # 1 / depth at the first sample.
        ("slope", "f4"),  # Its change from one column to the next.
    ]
)
SAMPLE_X = (0.375, 0.875, 0.125, 0.625)
"""Where Mesa puts the sample in each quarter of a pixel's height."""
SUBPIXELS = np.float32(256)
"""Coverage is decided with corners rounded to this fraction of a pixel."""
HALF, ONE, ZERO = np.float32(0.5), np.float32(1), np.float32(0)
KEEP = 9 * MESHLET
"""In the projected meshlet, a flag for each face follows the nine rows of coordinates."""


def scan(geometry: Geometry, geoms: np.ndarray, chosen: np.ndarray, view: View) -> np.ndarray:
    """The spans of the `chosen` geoms, in drawing order."""
    matrices = view.matrices(geoms["pose"][chosen]).astype(np.float32)
    windings = geoms["winding"][chosen] * np.float32(view.winding)
    frame = tuple(map(np.float32, (view.width, view.height, view.samples, view.near)))
    scratch = np.empty(KEEP + MESHLET, np.float32), np.empty(MESHLET, np.uint32)
    room = view.width * view.height * view.samples
    while True:
        spans = np.empty(room + 1, SPAN)
        count = _scan(geometry, chosen, matrices, windings, frame, *scratch, spans)
        if count <= room:
            return spans[:count]
        room = count


@kernel
def _scan(
    geometry: Geometry,
    chosen: np.ndarray,
    matrices: np.ndarray,
    windings: np.ndarray,
    frame: tuple,
    screen: np.ndarray,
    kept: np.ndarray,
    spans: np.ndarray,
) -> Scalar:
    """Returns how many spans there are, which may be more than were stored."""
    count, near = np.int64(0), frame[3]
    for index, geom in enumerate(chosen):
        matrix, winding = _rows(matrices[index]), windings[index]
        for meshlet in range(geometry.starts[geom], geometry.starts[geom + 1]):
            if _outside(geometry.boxes[meshlet], matrix, frame):
                continue
            _project(geometry.positions[meshlet], matrix, winding, frame, screen)
            found = 0
            for k in range(MESHLET):
                kept[found] = k
                found += screen[KEEP + k] > 0
            for k in kept[:found]:
                a, b, c = _read(screen, 0, k), _read(screen, 1, k), _read(screen, 2, k)
                face = meshlet * MESHLET + k
                if min(a[2], b[2], c[2]) > near:
                    count = _triangle(a, b, c, face, winding, frame, spans, count)
                else:
                    count = _clipped(a, b, c, face, winding, frame, spans, count)
    return count


@inline
def _rows(m: np.ndarray) -> tuple:
    return (
        (m[0, 0], m[0, 1], m[0, 2], m[0, 3]),
        (m[1, 0], m[1, 1], m[1, 2], m[1, 3]),
        (m[2, 0], m[2, 1], m[2, 2], m[2, 3]),
    )


@inline
def _outside(box: np.ndarray, matrix: tuple, frame: tuple) -> bool:
    """Whether a box lies wholly beyond one of the view's four sides, with a pixel to spare."""
    x, y, depth = matrix
    return (
        _behind(box, x, ONE, depth, ONE)
        or _behind(box, x, -ONE, depth, frame[0] + ONE)
        or _behind(box, y, ONE, depth, ONE)
        or _behind(box, y, -ONE, depth, frame[1] + ONE)
    )


@inline
def _behind(box: np.ndarray, first: tuple, a: float, second: tuple, b: float) -> bool:
    """Whether `a * first + b * second`, a plane's equation, is negative all over the box."""
    reach = a * first[3] + b * second[3]
    for axis in range(3):
        normal = a * first[axis] + b * second[axis]
        reach += normal * box[0, axis] + abs(normal) * box[1, axis]
    return reach < 0


@inline
def _project(
    positions: np.ndarray, matrix: tuple, winding: float, frame: tuple, screen: np.ndarray
) -> None:
    """Project a meshlet's corners, and flag the faces that may cover a sample. No branches."""
    width, height, samples, near = frame
    for k in range(MESHLET):
        a = _transform(positions, matrix, 0, k, screen)
        b = _transform(positions, matrix, 1, k, screen)
        c = _transform(positions, matrix, 2, k, screen)
        (ax, ay), (bx, by), (cx, cy) = _snap(a), _snap(b), _snap(c)
        seen = winding * ((bx - ax) * (cy - ay) - (by - ay) * (cx - ax)) > 0
        seen &= _straddles(ax, bx, cx, width, samples) & _straddles(ay, by, cy, height, samples)
        whole = (a[2] > near) & (b[2] > near) & (c[2] > near)
        partly = (a[2] > near) | (b[2] > near) | (c[2] > near)
        screen[KEEP + k] = (whole & seen) | (partly ^ whole)


@inline
def _read(rows: np.ndarray, corner: int, k: int) -> tuple:
    at = np.uint64(3 * corner * MESHLET + k)
    return rows[at], rows[at + np.uint64(MESHLET)], rows[at + np.uint64(2 * MESHLET)]


@inline
def _transform(
    positions: np.ndarray, matrix: tuple, corner: int, k: int, screen: np.ndarray
) -> tuple:
    x, y, z = _read(positions, corner, k)
    for axis in range(3):
        row = matrix[axis]
        screen[(3 * corner + axis) * MESHLET + k] = row[0] * x + row[1] * y + row[2] * z + row[3]
    return _read(screen, corner, k)


@inline
def _snap(corner: tuple) -> tuple:
    scale = ONE / corner[2] * SUBPIXELS
    return np.rint(corner[0] * scale) / SUBPIXELS, np.rint(corner[1] * scale) / SUBPIXELS


@inline
def _straddles(a: Scalar, b: Scalar, c: Scalar, length: Scalar, samples: float) -> bool:
    """Whether a row, or a column, of samples passes between three coordinates."""
    low, high = max(min(a, b, c), ZERO), min(max(a, b, c), length)
    return np.ceil(low * samples - HALF) < np.ceil(high * samples - HALF)


@kernel
def _clipped(
    a: tuple, b: tuple, c: tuple, face: int, winding: float, frame: tuple, spans: np.ndarray, n: int
) -> int:
    """Scan the part of a face that lies beyond the near plane: one triangle, or two."""
    near = frame[3]
    for _ in range(2):
        if not a[2] > near >= c[2]:
            a, b, c = b, c, a
    last = _cut(a, c, near)
    if b[2] > near:
        n = _triangle(a, b, last, face, winding, frame, spans, n)
        return _triangle(b, _cut(b, c, near), last, face, winding, frame, spans, n)
    return _triangle(a, _cut(a, b, near), last, face, winding, frame, spans, n)


@inline
def _cut(inner: tuple, outer: tuple, near: float) -> tuple:
    share = (inner[2] - near) / (inner[2] - outer[2])
    return inner[0] + share * (outer[0] - inner[0]), inner[1] + share * (outer[1] - inner[1]), near


@kernel
def _triangle(
    a: tuple, b: tuple, c: tuple, face: int, winding: float, frame: tuple, spans: np.ndarray, n: int
) -> int:
    """Add a triangle's spans after the first `n`, and return the new count.

    An edge is always followed upward, so two faces that share it agree on every sample.
    """
    width, height, samples = np.float64(frame[0]), np.float64(frame[1]), np.float64(frame[2])
    p, q, r = _on_rows(a, samples), _on_rows(b, samples), _on_rows(c, samples)
    area = (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0])
    if not 0 < winding * area < np.inf:
        return n
    p, q = (q, p) if q[1] < p[1] else (p, q)
    q, r = (r, q) if r[1] < q[1] else (q, r)
    p, q = (q, p) if q[1] < p[1] else (p, q)
    long, lower, upper = _slant(p, r), _slant(p, q), _slant(q, r)
    per_x, per_y, at_origin = _nearness(a, b, c)
    row_height, rows = 1 / samples, height * samples
    for row in range(_row_above(p[1], rows), _row_above(r[1], rows)):
        offset = SAMPLE_X[row & 3] if samples > 1 else 0.5
        one = p[0] + (row - p[1]) * long
        other = p[0] + (row - p[1]) * lower if row < q[1] else q[0] + (row - q[1]) * upper
        start = np.ceil(max(min(one, other), 0) - offset)
        stop = np.ceil(min(max(one, other), width) - offset)
        span = spans[np.uint64(min(n, len(spans) - 1))]
        span.face, span.row, span.start, span.stop = face, row, int(start), int(stop)
        span.nearness = at_origin + per_x * (start + offset) + per_y * (row + 0.5) * row_height
        span.slope = per_x
        n += start < stop
    return n


@inline
def _on_rows(corner: tuple, samples: float) -> tuple:
    """A snapped corner, with y counted in rows of samples."""
    x, y = _snap(corner)
    return np.float64(x), y * samples - 0.5


@inline
def _row_above(y: float, rows: float) -> int:
    return int(np.ceil(min(max(y, 0), rows)))


@inline
def _slant(low: tuple, high: tuple) -> float:
    return (high[0] - low[0]) / (high[1] - low[1])


@inline
def _nearness(a: tuple, b: tuple, c: tuple) -> tuple:
    """1 / depth over the face's plane, as a linear function of the pixel's x and y."""
    ax, ay, az = np.float64(a[0]), np.float64(a[1]), np.float64(a[2])
    ux, uy, uz, vx, vy, vz = b[0] - ax, b[1] - ay, b[2] - az, c[0] - ax, c[1] - ay, c[2] - az
    x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    scale = 1 / (x * ax + y * ay + z * az)
    return x * scale, y * scale, z * scale
