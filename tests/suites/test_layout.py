"""`--vary layout`, judged by the checks of benchmarks/layouts.py."""

import numpy as np
import pytest

from affordwire.errors import AffordwireError
from affordwire.sim.episode import Episode
from affordwire.sim.world import World
from affordwire.suites.tasks import SUITES, find_tasks
from affordwire.suites.variations import find_variations
from benchmarks.layouts import check, faults, places

LAYOUT = find_variations(["layout"])
INSTRUCTION = "Put the bowl on the plate"
TWO_BOWLS = [
    ("bowl_1 - akita", "bowl_1 bowl_2 - akita"),
    ("(right (", "(near (:target main_table) (:ranges ((-0.09 0.10 -0.07 0.12)))) (right ("),
    ("(On cabinet_1", "(On bowl_2 main_table_near) (On cabinet_1"),
    ("(On bowl_1 plate_1)", "(On bowl_2 plate_1)"),
]


def layouts(path, count=6):
    """Each object's (x, y) in some layouts of a user's task."""
    (task,) = find_tasks([str(path)])
    world = World(task, None)
    for trial in range(count):
        world.start(Episode(task, trial, fresh_scene=True, variations=LAYOUT))
        yield {name: place[:2] for name, place in places(world).items()}


@pytest.mark.parametrize(
    ("suite", "indices"), [("spatial", [0, 2, 5, 6, 7]), ("long", [4, 6]), ("90", [14, 86])]
)
def test_a_few_layouts_are_sound_and_new(suite, indices):
    tasks = find_tasks([suite], indices)
    world = World(tasks[0], None)
    for task in tasks:
        found, distances = check(world, task, scenes=2, level=3)
        assert found == []
        assert 0.1 < np.median(distances) < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("suite", SUITES)
def test_layouts_of_every_task_are_at_rest_unsolved_and_true(suite):
    tasks = find_tasks([suite])
    world = World(tasks[0], None)
    for task in tasks:
        found, distances = check(world, task, scenes=10 if suite == "libero_90" else 50, level=3)
        assert found == [], task.name
        assert np.percentile(distances, 75) > 0.1 or "of the" in task.instruction


def test_the_checks_notice_a_false_instruction_and_a_falling_object():
    world = World(*find_tasks(["spatial"], [1]), None)
    world.start(Episode(world.task, 0, variations=LAYOUT))
    usual = places(world)
    assert faults(world, usual) == []
    world.data.joint("akita_black_bowl_1_joint0").qpos[:3] = -0.1, 0, 1.15
    world.step([0] * 7)
    found = faults(world, usual)
    assert {"not next to the ramekin", "akita_black_bowl_1 is not at rest"} <= set(found)


def test_the_level_sets_how_far_objects_move():
    (task,) = find_tasks(["long"], [2])
    world = World(task, None)
    near, far = (check(world, task, scenes=3, level=level)[1] for level in (1, 5))
    assert 0.025 < min(near) <= max(near) < 0.09 < 0.15 < min(far)


@pytest.mark.parametrize("level", [0, 6])
def test_other_levels_are_refused(level):
    with pytest.raises(AffordwireError, match="from 1 to 5"):
        find_variations(["layout"], level)


def test_a_layout_depends_on_its_episode_alone():
    first, second = find_tasks(["goal"], [3, 8])
    world, episode = World(second, None), Episode(second, 1, variations=LAYOUT)
    world.start(episode)
    expected = world.snapshot()
    world.start(Episode(first, 0, variations=LAYOUT))
    world.start(episode)
    np.testing.assert_array_equal(world.snapshot(), expected)


@pytest.mark.parametrize(
    "words",
    ["the right bowl", "the bowl on the right", "the rightmost dish", "la deuxième coupe"],
)
def test_look_alikes_keep_the_order_that_tells_them_apart(write_task, words):
    for at in layouts(write_task(*TWO_BOWLS, ("the bowl", words))):
        assert at["bowl_2"][1] > at["bowl_1"][1] + 0.05


@pytest.mark.parametrize("words", ["the bowl beside the plate", "the dish next to the saucer"])
def test_a_neighbour_stays_a_neighbour(write_task, words):
    for at in layouts(write_task(*TWO_BOWLS, ("the bowl", words))):
        near, far = (np.linalg.norm(at[bowl] - at["plate_1"]) for bowl in ("bowl_2", "bowl_1"))
        assert near < 0.17 < 0.22 < far


def test_a_table_with_no_room_is_refused(write_task):
    far = ("0.03 0.10 0.05 0.12", "0.40 0.10 0.42 0.12")
    with pytest.raises(AffordwireError, match="has no layout"):
        next(layouts(write_task(far, (INSTRUCTION, "use the plate in the corner"))))


def test_a_side_tells_apart_two_that_stand_equally_near(write_task):
    flanked = [
        *TWO_BOWLS,
        ("-0.10 -0.12 -0.08 -0.10", "-0.10 -0.13 -0.08 -0.11"),
        ("-0.09 0.10 -0.07 0.12", "-0.10 0.25 -0.08 0.27"),
        ("0.03 0.10 0.05 0.12", "-0.10 0.06 -0.08 0.08"),
        (INSTRUCTION, "put the bowl to the right of the plate on it"),
    ]
    for at in layouts(write_task(*flanked)):
        assert at["bowl_1"][1] < at["plate_1"][1] < at["bowl_2"][1]


def test_a_landmark_that_jumps_in_its_init_state_still_has_a_layout():
    world = World(*find_tasks(["long"], [6]), None)
    world.start(Episode(world.task, 14))
    usual = places(world)
    world.start(Episode(world.task, 14, variations=LAYOUT))
    assert faults(world, usual) == []
