import subprocess
import sys
from contextlib import closing

import mujoco
import numpy as np
import pytest

from affordwire.conventions import Rendering
from affordwire.sim.cameras import Cameras
from affordwire.sim.graphics import open_context
from affordwire.sim.rendering.opengl import OpenGLRenderer
from affordwire.sim.scene import Scene
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks

SIZE = 128


@pytest.fixture(scope="module")
def world():
    with closing(World(find_tasks(["libero_goal"], [1])[0], Rendering(SIZE))) as world:
        world.start_fresh(0, 0)
        yield world


def poses(world, count):
    """Seeded arm poses all round the workspace. The first looks into the stove's mirror."""
    scene, random = Scene(world.model), np.random.default_rng(0)
    for number in range(count):
        qpos = world.data.qpos.copy()
        qpos[:7] += random.normal(0, 0.35, 7) if number else [0.45, -0.15, 0, -0.1, 0, 0, 0]
        scene.pose(qpos)
        yield scene


def test_frames_match_opengl(world):
    rendering = Rendering(SIZE)
    with closing(OpenGLRenderer(world.model, rendering)) as opengl:
        ours = Cameras(world.model, rendering)
        errors = [abs(ours.render(s) - opengl.render(s).astype(int)) for s in poses(world, 4)]
    assert np.mean(errors) < 0.03


def test_draft_frames_are_near_the_exact_ones_but_not_equal(world):
    with closing(Cameras(world.model, Rendering(SIZE, draft=True))) as draft:
        before, scene = world.images(), Scene(world.model)
        scene.pose(world.data.qpos)
        assert 0.2 < abs(draft.render(scene) - before.astype(int)).mean() < 6
    np.testing.assert_array_equal(world.images(), before)


def test_points_project_onto_the_rendered_segmentation(world):
    """Move a marker about, and find it in MuJoCo's own segmentation of each view."""
    size, random = 200, np.random.default_rng(1)
    context = open_context(size)
    with mujoco.Renderer(world.model, size, size) as renderer:
        renderer.enable_segmentation_rendering()
        for scene in poses(world, 4):
            for view, camera in enumerate(scene.cameras):
                ahead = scene.data.cam_xmat[camera].reshape(3, 3) @ [
                    *random.uniform(-0.03, 0.03, 2),
                    -0.1,
                ]
                point = scene.data.cam_xpos[camera] + ahead
                renderer.update_scene(scene.data, camera)
                marker = renderer.scene.geoms[0]
                renderer.scene.ngeom = 1
                sphere = mujoco.mjtGeom.mjGEOM_SPHERE
                mujoco.mjv_initGeom(
                    marker, sphere, [0.002] * 3, point, np.eye(3).ravel(), np.ones(4)
                )
                marker.segid, marker.objid = 0, 5
                rows, columns = np.nonzero(renderer.render()[:, ::-1, 0] == 5)
                found = np.array([columns.mean(), rows.mean()]) + 0.5
                np.testing.assert_allclose(scene.project(point)[view] * size, found, atol=0.5)
                assert np.isnan(scene.project(point - 2 * ahead)[view]).all()
    context.free()


@pytest.mark.parametrize(
    "steps",
    [
        "open_context(16).free(); import torch; torch.optim.AdamW([torch.zeros(1)])",
        "import mujoco; mujoco.GLContext(16, 16).free(); open_context(16).free()",
    ],
)
def test_mesa_and_triton_do_not_crash_the_process(steps):
    code = f"from affordwire.sim.graphics import open_context; {steps}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
