"""A model's textures and their mipmaps."""

import mujoco
import numpy as np

from affordwire.sim.rendering.filtering import LEVEL, MAX_LEVELS, sample, shrink

PROBES = 64
"""How many bytes of each texture `probe_textures` reads."""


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
                    shrink(source, levels[level - 1], self._mipmaps, levels[level], side)
        self._probes[stale] = probes[stale]
        return len(stale) > 0

    def sample(self, lookups: np.ndarray) -> np.ndarray:
        """The tinted colour of each `LOOKUP`, with red in the lowest byte."""
        colours = np.empty(len(lookups), np.uint32)
        sample(lookups, self.levels, self._texels, self._mipmaps, colours)
        return colours
