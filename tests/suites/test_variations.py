"""The variations beside `layout`: seeded, graded, undone, and alike in demos and evaluation."""

import re

import numpy as np
import pytest

from affordwire.config import PRESETS
from affordwire.conventions import Rendering
from affordwire.data.prepare import prepare
from affordwire.scripted.attempts import FIRST_SCENE
from affordwire.scripted.record import record_demos
from affordwire.sim.episode import Episode
from affordwire.sim.robot import ARM_JOINTS
from affordwire.sim.world import REST, World
from affordwire.suites.tasks import find_tasks, stock_tasks
from affordwire.suites.variations import find_variations, for_training
from affordwire.suites.variations.language import BY_LEVEL, Language

(TASK,) = find_tasks(["results/study/tasks/one-object"], [2])
SEEN = ["camera", "light", "texture", "robot", "noise"]


@pytest.fixture(scope="module")
def world():
    return World(TASK, Rendering(96, draft=True))


def frame(world, names=(), level=3, trial=0):
    world.start(Episode(TASK, trial, 7, True, find_variations(names, level)))
    return world.images().astype(int)


@pytest.mark.parametrize("name", SEEN)
def test_a_variation_grows_with_its_level_repeats_and_leaves_nothing_behind(world, name):
    plain, objects = frame(world), world.data.qpos[9:].copy()
    weak, strong = (frame(world, [name], level) for level in (1, 5))
    np.testing.assert_allclose(world.data.qpos[9:], objects, atol=1e-6)
    assert 0.5 < abs(weak - plain).mean() < abs(strong - plain).mean()
    assert not np.array_equal(frame(world, [name], 5, trial=1), strong)
    np.testing.assert_array_equal(frame(world, [name], 5), strong)
    np.testing.assert_array_equal(frame(world), plain)


def test_points_are_projected_with_the_moved_camera(world):
    for trial in range(4):
        image = frame(world, ["camera"], 5, trial)[0]
        u, v = (96 * world.project(world.environment.position("cream_cheese_1"))[0]).astype(int)
        red, _, blue = image[v - 1 : v + 2, u - 1 : u + 2].mean(axis=(0, 1))
        assert blue > red  # It is the only blue thing on a beige table.


@pytest.mark.parametrize("level", [1, 5])
def test_the_arm_stays_as_far_from_its_usual_pose_as_the_level_says(world, level):
    frame(world)
    usual = world.data.qpos[:ARM_JOINTS].copy()
    frame(world, ["robot"], level)
    for _ in range(10):
        world.step(REST)
    assert np.linalg.norm(world.data.qpos[:ARM_JOINTS] - usual) == pytest.approx(
        level / 10, abs=0.01
    )


def test_a_prepared_demo_shows_what_the_simulator_showed(world, tmp_path):
    variations = find_variations([*SEEN, "language"], 4)
    paths = record_demos([TASK], 1, tmp_path, seed=7, workers=1, variations=variations)
    dataset = prepare(paths, tmp_path / "dataset", PRESETS["nano-libero"].data, 1)
    world.start(Episode(TASK, FIRST_SCENE, 7, True, for_training(variations)))
    assert abs(dataset.images([0])[0] - world.images().astype(int)).mean() < 2
    assert dataset.episodes[0].instruction == world.instruction
    assert re.search(r"(set|deposit) the cream cheese inside the bin$", world.instruction)


def test_training_and_evaluation_share_no_wording():
    for rule in (one for rules in BY_LEVEL.values() for one in rules):
        assert not set(rule.training) & set(rule.evaluation)
    random = np.random.default_rng(0)
    for level in range(1, 6):
        training, evaluation = (
            {
                Language(level, training=flag).reword(task.instruction, random)
                for task in stock_tasks()
            }
            for flag in (True, False)
        )
        assert not training & evaluation
        assert not (training | evaluation) & {task.instruction for task in stock_tasks()}


@pytest.mark.parametrize(
    "text, pattern",
    [
        (
            "turn on the stove and put the moka pot on it",
            r"(power on|start) the stove and (position|leave) the moka pot upon it",
        ),
        (
            "put the bowl in the open drawer and close it",
            r"the bowl within the open drawer and seal it",
        ),
        ("pick up the book in the middle", r"(take|grasp) the book in the middle"),
    ],
)
def test_rewording_keeps_the_meaning(text, pattern):
    assert re.search(pattern, Language(3).reword(text, np.random.default_rng(0)))
