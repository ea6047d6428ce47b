"""The buffers of a frame: which face is nearest at each sample, and the colour there."""

from dataclasses import dataclass

import numpy as np

from affordwire.sim.jit import Record, Scalar, inline, kernel

FRAGMENT = np.dtype([("face", "u4"), ("x", "u2"), ("y", "u2"), ("mask", "u4")])
"""The samples of one pixel that one face covers, a bit each. They share a colour."""
NO_LIMIT = np.empty((0, 0), np.uint64)
FACE_BITS = np.uint64(32)
UNIT = np.float32(1 / 255)


@dataclass
class Canvas:
    """Each buffer has a row for every row of samples, and a column for every column of pixels."""

    keys: np.ndarray
    """1 / depth in the upper 32 bits and the face in the lower. The greatest key is the one that
    OpenGL shows, also at equal depths, so faces may be drawn in any order."""
    colours: np.ndarray
    """Red in the lowest byte, then green and blue."""
    samples: int
    limit: np.ndarray
    """In a mirror, only keys below these are drawn."""

    @staticmethod
    def blank(width: int, height: int, samples: int, limit: np.ndarray = NO_LIMIT) -> "Canvas":
        shape = height * samples, width
        return Canvas(np.zeros(shape, np.uint64), np.zeros(shape, np.uint32), samples, limit)

    def copy_from(self, other: "Canvas") -> None:
        self.keys[:], self.colours[:] = other.keys, other.colours

    def cover(self, spans: np.ndarray, background: "Canvas") -> np.ndarray:
        """Draw opaque spans over a copy of `background`. Returns the fragments that show."""
        self.copy_from(background)
        _keep_nearest(spans, self.keys, self.limit)
        fragments = np.empty(self.keys.size, FRAGMENT)
        return fragments[: _list_changes(self.keys, background.keys, self.samples, fragments)]

    def in_front(self, spans: np.ndarray) -> np.ndarray:
        """A fragment for each sample of the spans that nothing opaque hides, in their order."""
        fragments = np.empty((spans["stop"] - spans["start"]).sum(), FRAGMENT)
        return fragments[: _list_in_front(spans, self.keys, self.limit, self.samples, fragments)]

    def paint(self, fragments: np.ndarray, colours: np.ndarray, alpha: float = 1.0) -> None:
        """Blend each fragment's colour into its samples, in order."""
        _paint(fragments, colours, round(255 * np.float32(alpha)), self.samples, self.colours)

    def resolve(self, image: np.ndarray) -> None:
        """Average each pixel's samples into an RGB `image`, rotated by 180 degrees."""
        _resolve(self.colours, self.samples, image)


@inline
def _key(span: Record, step: int) -> Scalar:
    nearness = span.nearness + span.slope * np.float32(np.int32(step))
    bits = np.float32(nearness if nearness > 0 else np.float32(0)).view(np.uint32)
    return np.uint64(bits) << FACE_BITS | np.uint64(span.face)


@kernel
def _keep_nearest(spans: np.ndarray, keys: np.ndarray, limit: np.ndarray) -> None:
    for span in spans:
        row = keys[span.row, span.start : span.stop]
        if limit.size:
            limits = limit[span.row, span.start : span.stop]
            for step in range(len(row)):
                key = _key(span, step)
                row[step] = max(row[step], key) if key < limits[step] else row[step]
        else:
            for step in range(len(row)):
                row[step] = max(row[step], _key(span, step))


@kernel
def _list_changes(keys: np.ndarray, before: np.ndarray, samples: int, out: np.ndarray) -> int:
    count = 0
    for y in range(len(keys) // samples):
        now, then = _pixel_row(keys, y, samples), _pixel_row(before, y, samples)
        for x in range(keys.shape[1]):
            a, b, c, d = now[0][x], now[1][x], now[2][x], now[3][x]
            changed = _mask(a != then[0][x], b != then[1][x], c != then[2][x], d != then[3][x])
            a, b, c, d = np.uint32(a), np.uint32(b), np.uint32(c), np.uint32(d)
            while changed:
                face = a if changed & 1 else b if changed & 2 else c if changed & 4 else d
                mask = changed & _mask(a == face, b == face, c == face, d == face)
                fragment = out[np.uint64(count)]
                fragment.face, fragment.x, fragment.y, fragment.mask = face, x, y, mask
                changed ^= mask
                count += 1
    return count


@inline
def _pixel_row(buffer: np.ndarray, y: int, samples: int) -> tuple:
    """The four rows of samples in a row of pixels, or its only row four times."""
    first, step = y * samples, samples // 4
    return buffer[first], buffer[first + step], buffer[first + 2 * step], buffer[first + 3 * step]


@inline
def _mask(a: bool, b: bool, c: bool, d: bool) -> int:
    return a | b << 1 | c << 2 | d << 3


@kernel
def _list_in_front(
    spans: np.ndarray, keys: np.ndarray, limit: np.ndarray, samples: int, out: np.ndarray
) -> int:
    count = 0
    for span in spans:
        y, sample = divmod(span.row, samples)
        for x in range(span.start, span.stop):
            key = _key(span, x - span.start)
            if key > keys[span.row, x] and (not limit.size or key < limit[span.row, x]):
                fragment = out[count]
                fragment.face, fragment.x, fragment.y, fragment.mask = span.face, x, y, 1 << sample
                count += 1
    return count


@kernel
def _paint(
    fragments: np.ndarray, colours: np.ndarray, alpha: int, samples: int, out: np.ndarray
) -> None:
    for index in range(len(fragments)):
        fragment, colour = fragments[index], colours[index]
        x, mask, rows = fragment.x, fragment.mask, _pixel_row(out, fragment.y, samples)
        for sample in range(4):
            old = rows[sample][x]
            new = colour if alpha == 255 else _blend(old, colour, alpha)
            rows[sample][x] = new if mask >> sample & 1 else old


@inline
def _blend(old: int, new: int, alpha: int) -> Scalar:
    mixed = 0
    for shift in (0, 8, 16):
        under, over = np.int64(old) >> shift & 255, np.int64(new) >> shift & 255
        mixed |= min(_times(over, alpha) + _times(under, 255 - alpha), 255) << shift
    return np.uint32(mixed)


@inline
def _times(a: int, b: int) -> int:
    """The product of two bytes that stand for 0 to 1, rounded as Mesa rounds it."""
    return (a * b + (a * b >> 8) + 128) >> 8


@kernel
def _resolve(colours: np.ndarray, samples: int, image: np.ndarray) -> None:
    """Mesa averages in single precision, which decides how a half is rounded."""
    height, width, _ = image.shape
    for y in range(height):
        rows, line = _pixel_row(colours, y, samples), image[height - 1 - y]
        for x in range(width):
            a, b, c, d = rows[0][x], rows[1][x], rows[2][x], rows[3][x]
            pixel, mixed = line[np.uint64(width - 1 - x)], (a ^ b) | (a ^ c) | (a ^ d)
            for channel in range(3):
                pixel[channel] = _mean((a, b, c, d), channel) if mixed else a >> 8 * channel & 255


@inline
def _mean(colours: tuple, channel: int) -> Scalar:
    total = np.float32(0)
    for colour in colours:
        total += np.float32(np.int32(colour >> 8 * channel & 255)) * UNIT
    return np.int32(np.rint(total * np.float32(255 / 4)))
