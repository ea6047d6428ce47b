"""`--vary texture`: the floor, the walls and the table get other images from LIBERO's own."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageStat

from affordwire.errors import AffordwireError
from affordwire.sim.environment import Environment
from affordwire.sim.installation import assets_folder
from affordwire.suites.variations import LEVELS

SURFACES = "texplane", "tex-wall", "tex-table", "tex-living_room_table", "tex-desk"


@dataclass(frozen=True)
class Texture:
    """Each level has a fifth of the images, by how far their mean colour is from a surface's."""

    level: int = 3
    name: str = "texture"

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        folder = assets_folder() / "textures"
        if len(images := sorted(folder.glob("*.png"))) <= len(LEVELS):
            raise AffordwireError(f"{folder} has too few PNG files for --vary texture.")
        for name, draw in zip(SURFACES, random.random(len(SURFACES)), strict=True):
            if own := environment.appearance.texture_file(name):
                distances = np.linalg.norm([_colour(one) - _colour(own) for one in images], axis=1)
                others = [one for one in distances.argsort(stable=True) if distances[one] > 0]
                fifth = np.array_split(others, len(LEVELS))[self.level - 1]
                environment.appearance.set_texture(name, images[fifth[int(draw * len(fifth))]])


@cache
def _colour(file: Path) -> np.ndarray:
    with Image.open(file) as image:
        return np.array(ImageStat.Stat(image.convert("RGB")).mean)
