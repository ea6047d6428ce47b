"""A camera's blur and pixel noise, which are the same in evaluation and in a prepared dataset."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageFilter

from affordwire.conventions import CONTROL_HZ

BLUR, GRAIN = 0.002, 5.0
"""Standard deviations for each level: the blur's as a share of the side, and the noise's of 255."""


class Noise(Protocol):
    def apply(
        self, images: UInt8[np.ndarray, "view side side 3"], seconds: float
    ) -> UInt8[np.ndarray, "view side side 3"]:
        """The views at this time of the simulator's clock."""


def step_at(seconds: float) -> int:
    return abs(round(seconds * CONTROL_HZ))


@dataclass(frozen=True)
class ImageNoise:
    level: int
    seed: int

    def apply(
        self, images: UInt8[np.ndarray, "view side side 3"], seconds: float
    ) -> UInt8[np.ndarray, "view side side 3"]:
        blur = ImageFilter.GaussianBlur(self.level * BLUR * images.shape[1])
        blurred = np.stack([np.asarray(Image.fromarray(view).filter(blur)) for view in images])
        random = np.random.default_rng([self.seed, step_at(seconds)])
        grain = self.level * GRAIN * random.standard_normal(images.shape, np.float32)
        return np.clip(np.rint(blurred + grain), 0, 255).astype(np.uint8)
