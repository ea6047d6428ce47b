"""`--vary light`: the room's lamps get another strength, colour and direction."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from affordwire.sim.environment import Environment

STOPS, CAST, TILT = 0.4, 0.1, 4.0
"""The most for each level: doublings of all channels, and of each one, and degrees."""


@dataclass(frozen=True)
class Light:
    level: int = 3
    name: str = "light"

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        stops = STOPS * random.uniform(0.5, 1) * random.choice([-1, 1])
        gains = 2 ** (self.level * (stops + CAST * random.uniform(-1, 1, 3)))
        model, appearance = environment.model, environment.appearance
        for light in (one for one in map(model.light, range(model.nlight)) if one.name):
            axis = Rotation.random(random_state=random).apply([1, 0, 0])
            tilt = Rotation.from_rotvec(self.level * TILT * axis, degrees=True)
            appearance.set("light", light.name, "diffuse", gains * light.diffuse)
            appearance.set("light", light.name, "dir", tilt.apply(light.dir))
