"""What variations change beside the scene's state: cameras, lights, textures, pixels and words."""

import xml.etree.ElementTree as ET
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from affordwire.noise import Noise


class Appearance:
    """Each change goes into the model and into the scene's XML, and lasts until `reset`."""

    def __init__(self, model: mujoco.MjModel, xml: Callable[[], str]) -> None:
        self._model, self._xml = model, xml
        self._originals: list[tuple[np.ndarray, np.ndarray]] = []
        self.reset()

    def reset(self) -> None:
        for values, original in reversed(self._originals):
            values[:] = original
        self._originals = []
        self._attributes: dict[tuple[str, str, str], str] = {}
        self.instruction: str | None = None
        """In place of the task's own."""
        self.noise: Noise | None = None

    def set(self, kind: str, name: str, attribute: str, value: ArrayLike) -> None:
        """Change the numbers of a `camera` or a `light`."""
        values = getattr(getattr(self._model, kind)(name), attribute)
        self._overwrite(values, value)
        self._attributes[kind, name, attribute] = " ".join(map(str, values.tolist()))

    def texture_file(self, name: str) -> Path | None:
        found = self._textures.get(name)
        return Path(found["file"]) if found else None

    def set_texture(self, name: str, file: Path) -> None:
        """Give a texture another image, and so all that were compiled into one with it."""
        model, own = self._model, self._textures[name]
        for alike in (one for one, found in self._textures.items() if found == own):
            self._attributes["texture", alike, "file"] = str(file)
            if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_TEXTURE, alike) >= 0:
                texture = model.texture(alike)
                with Image.open(file) as image:
                    resized = image.convert("RGB").resize((*texture.width, *texture.height))
                texels = np.asarray(resized).ravel()
                self._overwrite(model.tex_data[texture.adr[0] :][: len(texels)], texels)

    def write(self, root: ET.Element) -> None:
        for (kind, name, attribute), text in self._attributes.items():
            for element in root.iter(kind):
                if element.get("name") == name:
                    element.set(attribute, text)

    @cached_property
    def _textures(self) -> dict[str, dict[str, str]]:
        """Read from the XML, since a model that is not drawn has none."""
        found = ET.fromstring(self._xml()).iterfind("asset/texture[@name][@file]")
        return {one.attrib.pop("name"): one.attrib for one in found}

    def _overwrite(self, values: np.ndarray, new: ArrayLike) -> None:
        self._originals.append((values, values.copy()))
        values[:] = new
