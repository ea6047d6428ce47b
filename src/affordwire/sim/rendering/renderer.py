"""Drawing a frame: opaque geoms, then the mirror's reflection, then transparent geoms."""

from dataclasses import dataclass, replace

import mujoco
import numpy as np
from jaxtyping import UInt8

from affordwire.conventions import Rendering
from affordwire.sim.rendering.background import Background
from affordwire.sim.rendering.canvas import Canvas
from affordwire.sim.rendering.geometry import MESHLET, Geometry, build_geometry
from affordwire.sim.rendering.geoms import (
    OPAQUE,
    Shapes,
    list_geoms,
    list_shapes,
    list_transparent,
    seen_from,
)
from affordwire.sim.rendering.lighting import list_lights
from affordwire.sim.rendering.primitives import Shape
from affordwire.sim.rendering.shading import shade
from affordwire.sim.rendering.spans import scan
from affordwire.sim.rendering.textures import Textures
from affordwire.sim.rendering.view import View, camera_view
from affordwire.sim.scene import Scene

SAMPLES = 4
MIRROR_SHAPES = Shape.mjGEOM_PLANE.value, Shape.mjGEOM_BOX.value


@dataclass(frozen=True)
class Painter:
    """Draws any of a scene's geoms as one view sees them."""

    geometry: Geometry
    textures: Textures
    geoms: np.ndarray
    lights: np.ndarray
    view: View

    def opaque(self, chosen: np.ndarray, background: Canvas, canvas: Canvas) -> None:
        """Fill `canvas` with the `background` and the `chosen` geoms."""
        fragments = canvas.cover(self.scan(chosen), background)
        canvas.paint(fragments, self._shade(fragments))

    def transparent(self, chosen: np.ndarray, canvas: Canvas) -> None:
        """MuJoCo blends each geom twice: in the order given, and then in reverse."""
        layers = []
        for geom in chosen:
            if len(fragments := canvas.in_front(self.scan(np.array([geom])))):
                alpha = float(self.geoms["rgba"][geom, 3])
                layers.append((fragments, self._shade(fragments), alpha))
        for layer in layers + layers[::-1]:
            canvas.paint(*layer)

    def scan(self, chosen: np.ndarray) -> np.ndarray:
        return scan(self.geometry, self.geoms, chosen, self.view)

    def _shade(self, fragments: np.ndarray) -> np.ndarray:
        return shade(fragments, self.geometry, self.geoms, self.lights, self.textures, self.view)


class SoftwareRenderer:
    """Draws the scenes that `features.unsupported` allows. A frame depends on its scene alone."""

    def __init__(self, model: mujoco.MjModel, rendering: Rendering) -> None:
        self._rendering, self._samples = rendering, 1 if rendering.draft else SAMPLES
        self._textures = Textures(model)
        self._canvas = Canvas.blank(rendering.size, rendering.size, self._samples)
        self._backgrounds: dict[int, Background] = {}
        self._build(model, list_shapes(model))

    def render(self, scene: Scene) -> UInt8[np.ndarray, "view size size 3"]:
        model, data, size = scene.model, scene.data, self._rendering.size
        shapes = list_shapes(model)
        if not all(map(np.array_equal, shapes, self._shapes)):
            self._build(model, shapes)
        geoms = list_geoms(model, data, shapes)
        if self._textures.update(model, geoms["texture"][geoms["texture"] >= 0]):
            self._backgrounds.clear()
        images = np.empty((len(scene.cameras), size, size, 3), np.uint8)
        for camera, image in zip(scene.cameras, images, strict=True):
            view = camera_view(model, data, camera, size, self._samples)
            seen, lights = seen_from(geoms, shapes, view.eye), list_lights(model, data, camera)
            self._draw(Painter(self._geometry, self._textures, seen, lights, view), camera, model)
            self._canvas.resolve(image)
        return images

    def _build(self, model: mujoco.MjModel, shapes: Shapes) -> None:
        draft_size = self._rendering.size if self._rendering.draft else None
        self._shapes, self._geometry = shapes, build_geometry(model, shapes, draft_size)
        self._backgrounds.clear()

    def _draw(self, painter: Painter, camera: int, model: mujoco.MjModel) -> None:
        opaque = painter.geoms["rgba"][:, 3] >= OPAQUE
        transparent = list_transparent(model, self._shapes, painter.geoms, painter.view.eye)
        if camera not in self._backgrounds:
            self._backgrounds[camera] = Background(painter.view, len(opaque))
        background = self._backgrounds[camera]
        background.update(painter.view, painter.lights, painter.geoms, opaque, painter.opaque)
        painter.opaque(np.flatnonzero(opaque & ~background.holds), background.canvas, self._canvas)
        if not self._rendering.draft:
            self._reflect(painter, opaque, transparent, model)
        painter.transparent(transparent, self._canvas)

    def _reflect(
        self, painter: Painter, opaque: np.ndarray, transparent: np.ndarray, model: mujoco.MjModel
    ) -> None:
        """Add the scene's mirror image to the top of the first plane or box that reflects."""
        shiny = (opaque & (painter.geoms["reflectance"] > 0))[:-1]
        mirrors = np.flatnonzero(
            shiny & (self._shapes.types[:, None] == MIRROR_SHAPES).any(axis=1)
        )[:1]
        if not len(mirrors):
            return
        (mirror,) = mirrors
        box = self._shapes.types[mirror] == Shape.mjGEOM_BOX.value
        first, last = MESHLET * self._geometry.starts[mirror : mirror + 2]
        last = first + 2 * model.vis.quality.numquads**2 if box else last
        spans = painter.scan(mirrors)
        spans = spans[spans["face"] < last]
        if not len(spans):
            return
        samples = self._samples
        left, right = int(spans["start"].min()) & ~1, int(spans["stop"].max())
        bottom, top = (
            int(spans["row"].min()) // samples & ~1,
            int(spans["row"].max()) // samples + 1,
        )
        window = np.s_[bottom * samples : top * samples, left:right]
        keys = self._canvas.keys[window]
        faces = keys.astype(np.uint32)
        limit = keys * ((faces >= first) & (faces < last))

        pose = painter.geoms["pose"][mirror].astype(float)
        point = pose[:, 3] + box * self._shapes.sizes[mirror, 2] * pose[:, 2]
        view = painter.view.mirrored(point, pose[:, 2]).cropped(left, bottom, right, top)
        geoms = painter.geoms.copy()
        geoms["rgba"][:, :3] *= geoms["reflectance"][mirror]
        inside = replace(painter, geoms=geoms, view=view)
        blank, canvas = (Canvas.blank(view.width, view.height, samples, limit) for _ in range(2))
        others = np.flatnonzero(opaque[:-1])
        inside.opaque(others[others != mirror], blank, canvas)
        inside.transparent(transparent, canvas)
        under = self._canvas.colours[window].view(np.uint8)
        under += np.minimum(canvas.colours.view(np.uint8), 255 - under)
