"""`--vary noise`: both cameras' images are blurred, and get pixel noise."""

from dataclasses import dataclass

import numpy as np

from affordwire.noise import ImageNoise
from affordwire.sim.environment import Environment


@dataclass(frozen=True)
class Noise:
    level: int = 3
    name: str = "noise"

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        environment.appearance.noise = ImageNoise(self.level, int(random.integers(2**31)))
