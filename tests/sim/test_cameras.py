import re
from contextlib import closing

import mujoco
import numpy as np
import pytest

from affordwire.conventions import Rendering
from affordwire.sim.cameras import Cameras
from affordwire.sim.graphics import open_context
from affordwire.sim.rendering.opengl import OpenGLRenderer
from affordwire.sim.robot import CAMERAS
from affordwire.sim.scene import Scene
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks
from benchmarks.stock import Stock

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


@pytest.mark.parametrize("draft", [False, True])
def test_frames_match_opengl(world, draft):
    rendering = Rendering(SIZE, draft)
    with closing(OpenGLRenderer(world.model, rendering)) as opengl:
        ours = Cameras(world.model, rendering)
        errors = [abs(ours.render(s) - opengl.render(s).astype(int)) for s in poses(world, 4)]
    assert np.mean(errors) < 0.03


def test_a_frame_does_not_depend_on_the_frames_before(world):
    """The arm moves, an object is taken and rests again, and a fixture moves as at a reset."""
    scene, cameras = Scene(world.model), Cameras(world.model, Rendering(SIZE))
    qpos, fixture = world.data.qpos.copy(), world.model.body("flat_stove_1_main")
    for step in range(8):
        qpos[0] += 0.05 * (step not in (2, 3))
        qpos[9] += 0.03 * (step == 3)
        fixture.pos[0] += 0.0625 * ((step == 5) - (step == 7))
        scene.pose(qpos)
        fresh = Cameras(world.model, Rendering(SIZE))
        np.testing.assert_array_equal(cameras.render(scene), fresh.render(scene))


def one_task_of_each_scene():
    """LIBERO-90 and Long name their scenes. Each task of Object has other objects."""
    scenes = {}
    for task in find_tasks(["libero_spatial", "libero_object", "libero_10", "libero_90"]):
        named = re.match(r".*SCENE\d+", task.name)
        other = task.name if task.suite == "libero_object" else ""
        scenes.setdefault((task.suite, named[0] if named else other), task)
    # The stove is a mirror, and the wine rack has a transparent part.
    tasks = [*scenes.values(), *find_tasks(["libero_goal"], [7, 9])]
    return [pytest.param(task, id=f"{task.suite}-{task.index}") for task in tasks]


@pytest.mark.slow
@pytest.mark.parametrize("task", one_task_of_each_scene())
def test_every_scene_looks_as_in_stock(task):
    with closing(World(task, Rendering())) as world, closing(Stock(task)) as stock:
        world.start_fresh(0, 0)
        stock.reset()  # Until then it shows the gripper's markers.
        stock.place_fixtures(world.model)
        scene, errors = Scene(world.model), {96: [], 256: []}
        cameras = {size: Cameras(world.model, Rendering(size)) for size in errors}
        for state in approach(world):
            stock.show(state)
            scene.restore(state)
            for size, found in errors.items():
                raw = [stock.env.sim.render(size, size, camera_name=name) for name in CAMERAS]
                theirs = np.array(raw, int)[:, ::-1, ::-1]
                found.append(abs(cameras[size].render(scene) - theirs).mean())
    print({size: f"{max(found):.4f}" for size, found in errors.items()})
    assert max(map(max, errors.values())) < 0.1


def approach(world):
    """The first state, and then the hand above the goal's first object and above its last place."""
    yield world.snapshot()
    goal = world.environment.goal
    for name in goal[0][1], goal[-1][-1]:
        target = world.environment.position(name) + np.array([0, 0, 0.15])
        for _ in range(25):
            world.step([*np.clip(12 * (target - world.state()[:3]), -1, 1), 0, 0, 0.1, -1])
        yield world.snapshot()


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
