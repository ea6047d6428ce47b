"""The GPU's OpenGL pixels against ours, which are held to Mesa's in tests/sim."""

import time
from contextlib import closing

import numpy as np
import pytest

from affordwire.conventions import Rendering
from affordwire.sim.cameras import Cameras
from affordwire.sim.graphics import renderer_name
from affordwire.sim.rendering.opengl import OpenGLRenderer
from affordwire.sim.scene import Scene
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks

pytestmark = pytest.mark.slow
FRAMES = 20


def test_the_gpu_draws_the_scene_that_we_draw():
    (task,) = find_tasks(["libero_goal"], [8])
    with closing(World(task, Rendering(256))) as world:
        world.start_trial(0, seed=7)
        scene = Scene(world.model)
        scene.restore(world.snapshot())
        frames = []
        for kind in Cameras, OpenGLRenderer:
            with closing(kind(world.model, world.rendering)) as renderer:
                frames.append(renderer.render(scene).astype(int))
                name = renderer_name() if kind is OpenGLRenderer else "ours"
                began = time.perf_counter()
                for _ in range(FRAMES):
                    renderer.render(scene)
            print(f"{name}: {1000 * (time.perf_counter() - began) / FRAMES:.1f} ms for both views")
    error = np.abs(frames[0] - frames[1])
    far = (error.max(axis=-1) > 32).mean()
    print(f"mean difference {error.mean():.2f} of 255; {far:.2%} of pixels differ by over 32")
    # Drivers filter textures and place their samples differently.
    assert error.mean() < 3 and far < 0.02
