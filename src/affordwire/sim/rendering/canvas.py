"""The buffers of a frame: which face is nearest at each sample, and the colour there."""

from dataclasses import dataclass

import numpy as np

from affordwire.sim.jit import inline, kernel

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

    def paint(self, fragments: np.ndarray, colours: np.ndarray, alpha: float = 1) -> None:
        _paint(fragments, colours, round(255 * float(alpha)), self.samples, self.colours)

    def resolve(self, image: np.ndarray) -> None:
        """Average each pixel's samples into an RGB `image`, rotated by 180 degrees."""
        _resolve(self.colours, self.samples, image)


@inline
def _key(span: np.void, step: int) -> int:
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
        now, then = keys[y * samples :], before[y * samples :]
        for x in range(keys.shape[1]):
            changed = 0
            for sample in range(4 if samples > 1 else 1):
                changed |= (now[sample, x] != then[sample, x]) << sample
            while changed:
                first = 0 if changed & 1 else 1 if changed & 2 else 2 if changed & 4 else 3
                face, mask = np.uint32(now[first, x]), 0
                for sample in range(4 if samples > 1 else 1):
                    mask |= (np.uint32(now[sample, x]) == face) << sample
                fragment = out[np.uint64(count)]
                fragment.face, fragment.x, fragment.y, fragment.mask = face, x, y, mask & changed
                changed &= ~mask
                count += 1
    return count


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
        for sample in range(samples):
            row = np.uint64(fragment.y * samples + sample)
            old = out[row, fragment.x]
            new = colour if alpha == 255 else _blend(old, colour, alpha)
            out[row, fragment.x] = new if fragment.mask >> sample & 1 else old


@inline
def _blend(old: int, new: int, alpha: int) -> int:
    mixed = 0
    for shift in (0, 8, 16):
        under, over = np.int64(old) >> shift & 255, np.int64(new) >> shift & 255
        mixed |= (
            min((over * alpha + 127) // 255 + (under * (255 - alpha) + 127) // 255, 255) << shift
        )
    return np.uint32(mixed)


@kernel
def _resolve(colours: np.ndarray, samples: int, image: np.ndarray) -> None:
    """Mesa averages in single precision, which decides how a half is rounded."""
    height, width, _ = image.shape
    for y in range(height):
        rows, line = colours[y * samples :], image[height - 1 - y]
        for x in range(width):
            colour, pixel = rows[0, x], line[np.uint64(width - 1 - x)]
            pixel[0], pixel[1], pixel[2] = colour & 255, colour >> 8 & 255, colour >> 16 & 255
            if (
                samples == 1
                or (rows[1, x] ^ colour) | (rows[2, x] ^ colour) | (rows[3, x] ^ colour) == 0
            ):
                continue
            for channel in range(3):
                total = np.float32(0)
                for sample in range(4):
                    total += np.float32(np.int32(rows[sample, x] >> 8 * channel & 255)) * UNIT
                pixel[channel] = np.int32(np.rint(total * np.float32(255 / 4)))
