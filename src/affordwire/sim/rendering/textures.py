"""Mipmaps and trilinear filtering, in the 8-bit arithmetic of Mesa's software renderer."""

import mujoco
import numpy as np

from affordwire.sim.jit import inline, kernel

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
PROBES = 64
"""How many bytes of each texture `probe_textures` reads."""
u64 = np.uint64
LANE = 21
"""A texel is filtered as one integer, with this many bits for each of its three channels."""
EACH = 1 | 1 << LANE | 1 << 2 * LANE
WHITE, ROUNDING, CHANNELS = u64(255 * EACH), u64(128 * EACH), u64((1 << LANE - 8) * EACH - EACH)
CUBE_BITS = 5
"""Mesa rounds each step for a flat texture, but not for a cube, which here keeps spare bits."""
ONE_BITS = np.float32(1).view(np.int32)


def probe_textures(model: mujoco.MjModel) -> np.ndarray:
    """A few bytes from all over each texture, which tell cheaply when one has been replaced."""
    sizes = model.tex_width * model.tex_height * model.tex_nchannel
    places = np.arange(PROBES) * (5**0.5 - 1) / 2 % 1
    return model.tex_data[model.tex_adr[:, None] + (sizes[:, None] * places).astype(int)]


class Textures:
    """A model's textures. The largest level is read from the model itself, and never copied."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._probes = np.full((model.ntex, PROBES), -1)
        self.cubes = model.tex_type != mujoco.mjtTexture.mjTEXTURE_2D.value
        self._sides = np.where(self.cubes & (model.tex_width != model.tex_height), 6, 1)
        halvings = np.arange(MAX_LEVELS)
        widths = np.maximum(model.tex_width[:, None] >> halvings, 1)
        heights = np.maximum((model.tex_height // self._sides)[:, None] >> halvings, 1)
        lengths = 3 * widths * heights * self._sides[:, None] * (halvings > 0)
        self.levels = np.zeros((model.ntex, MAX_LEVELS), LEVEL)
        self.levels["width"], self.levels["height"] = widths, heights
        self.levels["side_stride"] = 3 * widths * heights * (self._sides[:, None] > 1)
        self.levels["start"] = lengths.cumsum().reshape(lengths.shape) - lengths
        self.levels["start"][:, 0] = model.tex_adr
        self._texels, self._mipmaps = model.tex_data, np.empty(lengths.sum(), np.uint8)

    def update(self, model: mujoco.MjModel, used: np.ndarray) -> bool:
        """Make the mipmaps of those `used` textures that are new. Says whether there were any."""
        self._texels, probes = model.tex_data, probe_textures(model)
        stale = np.unique(used[(probes[used] != self._probes[used]).any(axis=1)])
        for texture in stale:
            levels = self.levels[texture]
            for level in range(1, MAX_LEVELS):
                source = self._mipmaps if level > 1 else self._texels
                for side in range(self._sides[texture]):
                    _shrink(source, levels[level - 1], self._mipmaps, levels[level], side)
        self._probes[stale] = probes[stale]
        return len(stale) > 0

    def sample(self, lookups: np.ndarray) -> np.ndarray:
        """The tinted colour of each `LOOKUP`, with red in the lowest byte."""
        colours = np.empty(len(lookups), np.uint32)
        _sample(lookups, self.levels, self._texels, self._mipmaps, colours)
        return colours


@kernel
def _shrink(
    source: np.ndarray, big: np.void, target: np.ndarray, small: np.void, side: int
) -> None:
    at = small.start + side * small.side_stride
    for y in range(small.height):
        rows = _neighbours((y + 0.5) / small.height, big.height, False)
        for x in range(small.width):
            columns = _neighbours((x + 0.5) / small.width, big.width, False)
            texel = _bilinear(source, big, side, columns, rows, 0)
            for channel in range(3):
                target[u64(at + channel)] = _channel(texel, channel)
            at += 3


@kernel
def _sample(
    lookups: np.ndarray,
    levels: np.ndarray,
    texels: np.ndarray,
    mipmaps: np.ndarray,
    out: np.ndarray,
) -> None:
    for index in range(len(lookups)):
        lookup, texel, unit = lookups[index], WHITE, np.float32(1)
        if lookup.texture >= 0:
            # Mesa reads a float's bits as its logarithm. The low 8 bits here weigh the two levels.
            detail = (np.float32(lookup.footprint).view(np.int32) - ONE_BITS) >> 16
            level, weight = divmod(min(max(detail, 0), 256 * (MAX_LEVELS - 1)), 256)
            chain = levels[u64(lookup.texture)]
            texel = _filter(mipmaps if level else texels, chain[level], lookup)
            if weight:
                texel = _mix(texel, _filter(mipmaps, chain[level + 1], lookup), weight)
            unit = np.float32(1 if lookup.side < 0 else 0.5**CUBE_BITS)
        colour = 0
        for channel in range(3):
            value = lookup.tint[channel] * unit * np.float32(_channel(texel, channel))
            value = min(value, np.float32(255)) if value > 0 else np.float32(0)
            colour |= np.int32(np.rint(value)) << 8 * channel
        out[index] = colour


@inline
def _filter(data: np.ndarray, level: np.void, lookup: np.void) -> int:
    repeats = lookup.side < 0
    columns = _neighbours(lookup.s, level.width, repeats)
    rows = _neighbours(lookup.t, level.height, repeats)
    return _bilinear(data, level, max(lookup.side, 0), columns, rows, 0 if repeats else CUBE_BITS)


@inline
def _neighbours(coordinate: float, length: int, repeats: bool) -> tuple:
    """The texels on each side of a coordinate from 0 to 1, and the second's weight out of 256."""
    fixed = np.int32(np.rint(np.float32(coordinate) * np.float32(np.int32(256 * length)))) - 128
    first, second = fixed >> 8, (fixed >> 8) + 1
    if first < 0:
        first = length - 1 if repeats else 0
    if second >= length:
        second = 0 if repeats else length - 1
    return first, second, fixed & 255


@inline
def _bilinear(
    data: np.ndarray, level: np.void, side: int, columns: tuple, rows: tuple, spare: int
) -> int:
    start = level.start + side * level.side_stride
    lower, upper = start + 3 * level.width * rows[0], start + 3 * level.width * rows[1]
    left, right, weight = 3 * columns[0], 3 * columns[1], columns[2]
    below = _mix(_texel(data, lower + left, spare), _texel(data, lower + right, spare), weight)
    above = _mix(_texel(data, upper + left, spare), _texel(data, upper + right, spare), weight)
    return _mix(below, above, rows[2])


@inline
def _texel(data: np.ndarray, at: int, spare: int) -> int:
    red, green, blue = data[u64(at)], data[u64(at + 1)], data[u64(at + 2)]
    return (u64(red) | u64(green) << u64(LANE) | u64(blue) << u64(2 * LANE)) << u64(spare)


@inline
def _channel(texel: int, channel: int) -> int:
    return np.int32(texel >> u64(LANE * channel) & u64((1 << LANE) - 1))


@inline
def _mix(first: int, second: int, weight: int) -> int:
    return ((first << u64(8)) + (second - first) * u64(weight) + ROUNDING) >> u64(8) & CHANNELS
