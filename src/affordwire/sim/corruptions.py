"""LIBERO-plus's sensor noise: five of ImageNet-C's corruptions, each at ten severities."""

from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from numpy.random import RandomState

from affordwire.noise import step_at
from affordwire.sim.jit import kernel

View: TypeAlias = np.ndarray
"""An RGB image as the simulator gives it, before its half turn: float32, from 0 to 255."""

SIDE = 256
"""The size of image that the strengths below are meant for."""
MOTION_RADII = (5, 8, 10, 12, 15, 18, 20, 25, 30, 35)
MOTION_SIGMAS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20)
ZOOM_LIMITS = (1.11, 1.16, 1.21, 1.26, 1.31, 1.36, 1.41, 1.46, 1.51, 1.56)
ZOOM_STEPS = (0.01, 0.01, 0.02, 0.02, 0.03, 0.01, 0.01, 0.02, 0.02, 0.03)
FOG_DECAYS = (3, 2.8, 2.5, 2.2, 2, 1.8, 1.6, 1.5, 1.4, 1.3)
GLASS_SIGMAS = (0.5, 0.7, 0.9, 1, 1.1, 1.3, 1.5, 1.8, 2.2, 2.5)
GLASS_REACHES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 5)
GLASS_PASSES = (3, 3, 3, 2, 2, 2, 2, 2, 1, 1)


@dataclass(frozen=True)
class Corruption:
    number: int
    """From 1 to 50: ten severities each of motion blur, Gaussian blur, zoom blur, fog and glass."""
    seed: int

    def apply(
        self, images: UInt8[np.ndarray, "view side side 3"], seconds: float
    ) -> UInt8[np.ndarray, "view side side 3"]:
        """Corrupt the third-person view. At any size, it loses the same share of its detail."""
        view = _resized(images[0, ::-1, ::-1], SIDE)
        view = corrupt(view, self.number, RandomState([self.seed, step_at(seconds)]))
        return np.stack([_resized(view, images.shape[1])[::-1, ::-1], *images[1:]])


def corrupt(
    view: UInt8[np.ndarray, "256 256 3"], number: int, random: RandomState
) -> UInt8[np.ndarray, "256 256 3"]:
    """It draws the numbers that LIBERO-plus draws, in their order."""
    kind, severity = divmod(number - 1, 10)
    function = (_motion_blur, _gaussian_blur, _zoom_blur, _fog, _glass_blur)[kind]
    return function(view.astype(np.float32), severity, random).clip(0, 255).astype(np.uint8)


def _motion_blur(view: View, severity: int, random: RandomState) -> View:
    """ImageMagick's: half a Gaussian, along a line of whole pixels."""
    angle, reach = np.radians(random.uniform(-45, 45)), 2 * MOTION_RADII[severity]
    steps = np.arange(reach + 1)
    weights = np.exp(-0.5 * (steps / MOTION_SIGMAS[severity]) ** 2)
    offsets = np.ceil(np.outer([np.sin(angle), np.cos(angle)], steps) - 0.5).astype(int)
    line = np.zeros((2 * reach + 1, reach + 1), np.float32)
    np.add.at(line, (reach + offsets[0], offsets[1]), weights / weights.sum())
    return cv2.filter2D(view, -1, line, anchor=(0, reach), borderType=cv2.BORDER_REPLICATE)


def _gaussian_blur(view: View, severity: int, random: RandomState) -> View:
    return _blurred(view, severity + 1)


def _zoom_blur(view: View, severity: int, random: RandomState) -> View:
    """The mean of the image and of its centre at each magnification."""
    zooms, total = np.arange(1, ZOOM_LIMITS[severity], ZOOM_STEPS[severity]), view.copy()
    for zoom in zooms:
        crop = int(np.ceil(SIDE / zoom))
        magnified = round(crop * zoom)
        scale = (crop - 1) / (magnified - 1)
        shift = (SIDE - crop) // 2 + scale * ((magnified - SIDE) // 2)
        source = np.array([[scale, 0, shift], [0, scale, shift]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        total += cv2.warpAffine(view, source, (SIDE, SIDE), None, flags, cv2.BORDER_REPLICATE)
    return total / (len(zooms) + 1)


def _fog(view: View, severity: int, random: RandomState) -> View:
    density, brightest = 255 * (severity + 1) / 2, view.max()
    fog = density * _plasma(FOG_DECAYS[severity], random)[..., None]
    return (view + fog) * brightest / (brightest + density)


def _plasma(decay: float, random: RandomState) -> Float[np.ndarray, "256 256"]:
    """A fractal from 0 to 1 that wraps around, by the diamond-square algorithm."""
    corners, spread = np.zeros((1, 1)), 100.0

    def between(*neighbours: np.ndarray) -> np.ndarray:
        return sum(neighbours) / 4 + spread * random.uniform(-spread, spread, corners.shape)

    while len(corners) < SIDE:
        below, right = np.roll(corners, -1, 0), np.roll(corners, -1, 1)
        finer = np.empty((2 * len(corners),) * 2)
        finer[::2, ::2] = corners
        finer[1::2, 1::2] = centres = between(corners, below, right, np.roll(below, -1, 1))
        finer[::2, 1::2] = between(corners, right, centres, np.roll(centres, 1, 0))
        finer[1::2, ::2] = between(corners, below, centres, np.roll(centres, 1, 1))
        corners, spread = finer, spread / decay
    return (corners - corners.min()) / np.ptp(corners)


def _glass_blur(view: View, severity: int, random: RandomState) -> View:
    sigma, reach = GLASS_SIGMAS[severity], GLASS_REACHES[severity]
    view, span = np.floor(_blurred(view, sigma)), SIDE - 2 * reach
    for offsets in random.randint(-reach, reach, (GLASS_PASSES[severity], span, span, 2)):
        _copy_neighbours(view, offsets, SIDE - reach)
    return _blurred(view, sigma)


@kernel
def _copy_neighbours(view: View, offsets: np.ndarray, last: int) -> None:
    """From pixel (last, last) backwards. LIBERO-plus means to swap pixels, but its code copies."""
    for i in range(len(offsets)):
        for j in range(len(offsets)):
            row, column = last - i + offsets[i, j, 1], last - j + offsets[i, j, 0]
            for channel in range(3):
                view[last - i, last - j, channel] = view[row, column, channel]


def _blurred(view: View, sigma: float) -> View:
    width = 2 * int(4 * sigma + 0.5) + 1
    return cv2.GaussianBlur(view, (width, width), sigma, borderType=cv2.BORDER_REPLICATE)


def _resized(view: np.ndarray, side: int) -> np.ndarray:
    method = cv2.INTER_AREA if side < len(view) else cv2.INTER_CUBIC
    return cv2.resize(view, (side, side), interpolation=method)
