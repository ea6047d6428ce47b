"""Bilinear and trilinear filtering, in the 8-bit arithmetic of Mesa's software renderer."""

import numpy as np

from affordwire.sim.jit import Record, Scalar, inline, kernel

LEVEL = np.dtype([("start", "i8"), ("side_stride", "i8"), ("width", "i4"), ("height", "i4")])
"""Where a mipmap level's RGB bytes are. A cube has six sides, or one that all six show."""
LOOKUP = np.dtype(
    [
        ("tint", "f4", 3),
        ("texture", "i2"),  # -1 without one.
        ("side", "i2"),  # -1 in a flat texture, which repeats.
        ("s", "f4"),
        ("t", "f4"),
        ("footprint", "f4"),  # The square of a pixel's longer side, in texels.
    ]
)
MAX_LEVELS = 16
CUBE_AXES = np.array(
    [
        [[0, 0, -1], [0, -1, 0], [1, 0, 0]],
        [[0, 0, 1], [0, -1, 0], [-1, 0, 0]],
        [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
        [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
        [[1, 0, 0], [0, -1, 0], [0, 0, 1]],
        [[-1, 0, 0], [0, -1, 0], [0, 0, -1]],
    ],
    float,
)
"""The s axis, the t axis and the outward normal of each side of a cube, in OpenGL's order."""
NEXT_SIDE = np.einsum("b,sai,ni->sabn", [-1, 1], CUBE_AXES[:, :2], CUBE_AXES[:, 2]).argmax(axis=3)
"""[side, s or t, below 0 or above 1]: the side that lies over that edge."""
u64 = np.uint64
LANE = 21
"""A texel is filtered as one integer, with this many bits for each of its three channels."""
EACH = 1 | 1 << LANE | 1 << 2 * LANE
WHITE, ROUNDING, CHANNELS = u64(255 * EACH), u64(128 * EACH), u64((1 << LANE - 8) * EACH - EACH)
CUBE_BITS = 5
"""Mesa rounds each step for a flat texture, but not for a cube, which here keeps spare bits."""
ONE_BITS = np.float32(1).view(np.int32)


@kernel
def shrink(source: np.ndarray, big: Record, target: np.ndarray, small: Record, side: int) -> None:
    """Make one side of the level `small` from the level `big`."""
    at = small.start + side * small.side_stride
    for y in range(small.height):
        for x in range(small.width):
            s, t = (x + 0.5) / small.width, (y + 0.5) / small.height
            texel = _filter(source, big, side, s, t, False)
            for channel in range(3):
                target[u64(at + channel)] = _channel(texel, channel)
            at += 3


@kernel
def sample(
    lookups: np.ndarray,
    levels: np.ndarray,
    texels: np.ndarray,
    mipmaps: np.ndarray,
    out: np.ndarray,
) -> None:
    """Filter and tint each `LOOKUP`. Level 0 is in `texels`, and the others in `mipmaps`."""
    for index in range(len(lookups)):
        lookup, texel, unit = lookups[index], WHITE, np.float32(1)
        if lookup.texture >= 0:
            # Mesa reads a float's bits as its logarithm. The low 8 bits here weigh the two levels.
            detail: Scalar = (np.float32(lookup.footprint).view(np.int32) - ONE_BITS) >> 16
            level, weight = divmod(min(max(detail, 0), 256 * (MAX_LEVELS - 1)), 256)
            chain, cube = levels[u64(lookup.texture)], lookup.side >= 0
            place = max(lookup.side, 0), lookup.s, lookup.t, cube
            texel = _filter(mipmaps if level else texels, chain[level], *place)
            if weight:
                texel = _mix(texel, _filter(mipmaps, chain[level + 1], *place), weight)
            unit = np.float32(0.5**CUBE_BITS if cube else 1)
        colour: Scalar = 0
        for channel in range(3):
            value = lookup.tint[channel] * unit * np.float32(_channel(texel, channel))
            value = min(value, np.float32(255)) if value > 0 else np.float32(0)
            colour |= np.int32(np.rint(value)) << 8 * channel
        out[index] = colour


@inline
def _filter(data: np.ndarray, level: Record, side: int, s: float, t: float, cube: bool) -> Scalar:
    """Mix the four texels round (s, t). A flat texture repeats, and a cube's sides join."""
    (left, across), (low, up) = _locate(s, level.width), _locate(t, level.height)
    if 0 <= left < level.width - 1 and 0 <= low < level.height - 1:
        at, row = _address(level, side, left, low), 3 * level.width
        a, b = _texel(data, at, cube), _texel(data, at + 3, cube)
        c, d = _texel(data, at + row, cube), _texel(data, at + row + 3, cube)
    else:
        image = data, level, side, cube
        a, b = _edge_texel(*image, left, low), _edge_texel(*image, left + 1, low)
        c, d = _edge_texel(*image, left, low + 1), _edge_texel(*image, left + 1, low + 1)
    return _mix(_mix(a, b, across), _mix(c, d, across), up)


@inline
def _locate(coordinate: float, length: int) -> tuple:
    """The texel before a coordinate from 0 to 1, and the next one's weight out of 256."""
    fixed = np.int32(np.rint(np.float32(coordinate) * np.float32(np.int32(256 * length)))) - 128
    return fixed >> 8, fixed & 255


@inline
def _address(level: Record, side: int, x: int, y: int) -> int:
    return level.start + side * level.side_stride + 3 * (y * level.width + x)


@kernel
def _edge_texel(data: np.ndarray, level: Record, side: int, cube: bool, x: int, y: int) -> int:
    """A texel that may lie just off the edge. Off a cube's corner, three texels stand for it."""
    if not cube:
        return _texel(data, _address(level, side, x % level.width, y % level.height), cube)
    u, v = min(max(x, 0), level.width - 1), min(max(y, 0), level.width - 1)
    own = _texel(data, _address(level, side, u, v), cube)
    past_s = _texel(data, _next_side(level, side, u, v, 0, x > u), cube)
    past_t = _texel(data, _next_side(level, side, u, v, 1, y > v), cube)
    if x != u and y != v:
        return _mix(_mix(past_s, past_t, 128), own, 256 // 3)
    return past_s if x != u else past_t if y != v else own


@inline
def _next_side(level: Record, side: int, x: int, y: int, axis: int, above: bool) -> int:
    """The address of the texel that touches (x, y) across one of its side's edges."""
    last = level.width - 1
    # Counted in half texels from the centre, with the sides drawn in by one, the two coincide.
    local = 2 * x - last, 2 * y - last, last
    other, s, t = NEXT_SIDE[side, axis, np.int64(above)], 0.0, 0.0
    for i in range(3):
        for j in range(3):
            s += local[i] * CUBE_AXES[side, i, j] * CUBE_AXES[other, 0, j]
            t += local[i] * CUBE_AXES[side, i, j] * CUBE_AXES[other, 1, j]
    return _address(level, other, int(s + last) // 2, int(t + last) // 2)


@inline
def _texel(data: np.ndarray, at: int, cube: bool) -> Scalar:
    red, green, blue = data[u64(at)], data[u64(at + 1)], data[u64(at + 2)]
    packed = u64(red) | u64(green) << u64(LANE) | u64(blue) << u64(2 * LANE)
    return packed << u64(cube * CUBE_BITS)


@inline
def _channel(texel: Scalar, channel: int) -> Scalar:
    return np.int32(texel >> u64(LANE * channel) & u64((1 << LANE) - 1))


@inline
def _mix(first: Scalar, second: Scalar, weight: int) -> Scalar:
    return ((first << u64(8)) + (second - first) * u64(weight) + ROUNDING) >> u64(8) & CHANNELS
