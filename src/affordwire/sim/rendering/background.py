"""What a camera that stands still has already drawn of the geoms that stand still."""

from collections.abc import Callable

import numpy as np

from affordwire.sim.rendering.canvas import Canvas
from affordwire.sim.rendering.view import View


class Background:
    """A canvas with the geoms that are bit for bit as they were in the camera's last frame.

    A canvas does not depend on the order of drawing, so this changes a frame's cost and no pixel.
    """

    def __init__(self, view: View, geoms: int) -> None:
        self.canvas = self._blank = Canvas.blank(view.width, view.height, view.samples)
        self.holds = np.zeros(geoms, bool)
        self._setting, self._geoms = b"", np.empty((0, 0), np.uint32)

    def update(
        self,
        view: View,
        lights: np.ndarray,
        geoms: np.ndarray,
        opaque: np.ndarray,
        draw: Callable[[np.ndarray, Canvas, Canvas], None],
    ) -> None:
        """Start again if anything held has changed, and `draw` what has come to rest."""
        setting = np.append(view.projection, view.near).tobytes() + lights.tobytes()
        words = geoms.view(np.uint32).reshape(len(geoms), -1)
        still = np.zeros_like(opaque)
        if setting == self._setting:
            still = opaque & (words == self._geoms).all(axis=1)
        self._setting, self._geoms = setting, words
        if (self.holds & ~still).any():
            self.canvas, self.holds = self._blank, np.zeros_like(still)
        if (new := still & ~self.holds).any():
            canvas = Canvas.blank(view.width, view.height, view.samples)
            draw(np.flatnonzero(new), self.canvas, canvas)
            self.canvas, self.holds = canvas, still
