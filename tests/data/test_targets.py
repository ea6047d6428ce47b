"""Targets of demos that are acted out in the simulator, each to show one thing."""

from itertools import chain

import numpy as np
import pytest

from affordwire.conventions import GRIPPER_CLOSED, GRIPPER_OPEN
from affordwire.data.demos import Demo
from affordwire.data.targets import find_targets
from affordwire.scripted.arm import UP, Arm
from affordwire.scripted.attempts import FIRST_SCENE
from affordwire.scripted.pick_and_place import pick_and_place
from affordwire.sim.episode import Episode
from affordwire.sim.scene import Scene
from affordwire.sim.world import World
from affordwire.suites.tasks import stock_tasks

BOWL, PLATE, CHEESE = "akita_black_bowl_1", "plate_1", "cream_cheese_1"


def start(name):
    (task,) = (task for task in stock_tasks() if task.name == name)
    world = World(task, rendering=None)
    world.start(Episode(task, FIRST_SCENE, seed=0, fresh_scene=True))
    return world, Arm(world.environment, np.random.default_rng([0, 0]))


def act(world, name, *motions):
    """The demo's targets, and where the object `name` is in each frame."""
    states, actions, path = [], [], []
    for action in chain(*motions):
        states.append(world.snapshot())
        actions.append(action)
        path.append(world.environment.position(name))
        world.step(action)
    return find_targets(Demo(np.array(states), np.array(actions), Scene(world.model))), np.array(
        path
    )


def shift(arm, offset):
    yield from arm.move(arm.position + offset, tolerance=0.005)


def wait(arm, grip, steps):
    arm.grip, here = grip, arm.position
    for _ in range(steps):
        yield arm.towards(here)


def assert_reaches_start_on(name, targets, path, metres):
    for stage in np.flatnonzero(np.array(targets.objects) == name):
        frame = np.argmax(targets.stage == stage)
        assert np.linalg.norm((targets.points[frame] - path[frame])[:2]) < metres


def test_a_level_carry_from_a_raised_place_has_a_placing_stage():
    world, arm = start("pick_up_the_black_bowl_on_the_cookie_box_and_place_it_on_the_plate")
    across = (world.environment.position(PLATE) - world.environment.position(BOWL)) * [1, 1, 0]
    grasp = arm.grasp(world.environment.body(BOWL))
    motions = grasp, shift(arm, 0.015 * UP), shift(arm, across), arm.release()
    targets, path = act(world, BOWL, *motions)
    assert path[:, 2].max() - path[0, 2] < 0.02
    assert targets.objects == [BOWL, PLATE]


def test_an_object_that_is_set_down_is_taken_again_where_it_lies():
    world, arm = start("put_the_bowl_on_the_plate")
    lift = arm.grasp(world.environment.body(BOWL)), shift(arm, np.array([-0.1, 0.05, 0.08]))
    motions = *lift, shift(arm, -0.08 * UP), arm.release(), pick_and_place(arm, BOWL, PLATE)
    targets, path = act(world, BOWL, *motions)
    assert targets.objects == [BOWL, "table", BOWL, PLATE]
    assert_reaches_start_on(BOWL, targets, path, metres=0.07)


def test_an_object_that_is_dropped_is_taken_again_where_it_lies():
    world, arm = start("put_the_cream_cheese_in_the_bowl")
    lift = arm.grasp(world.environment.body(CHEESE)), shift(arm, np.array([0, 0.1, 0.08]))
    motions = *lift, wait(arm, GRIPPER_OPEN, 12), pick_and_place(arm, CHEESE, BOWL)
    targets, path = act(world, CHEESE, *motions)
    assert targets.objects == [CHEESE, "table", CHEESE, BOWL]
    assert_reaches_start_on(CHEESE, targets, path, metres=0.05)


def test_an_object_that_is_pushed_is_lifted_where_it_stopped():
    world, arm = start("put_the_cream_cheese_in_the_bowl")
    behind = world.environment.position(CHEESE) + np.array([-0.07, 0, 0.005])
    dip = arm.move(behind + 0.1 * UP, 0.01), arm.move(behind, 0.01)
    push = shift(arm, np.array([0.13, 0, 0])), shift(arm, 0.12 * UP)
    motions = wait(arm, GRIPPER_CLOSED, 1), *dip, *push, wait(arm, GRIPPER_OPEN, 8)
    targets, path = act(world, CHEESE, *motions, pick_and_place(arm, CHEESE, BOWL))
    assert targets.objects == [CHEESE, CHEESE, BOWL]
    assert_reaches_start_on(CHEESE, targets, path, metres=0.05)


def test_a_grazed_neighbour_is_not_where_an_object_is_put():
    world, arm = start("KITCHEN_SCENE6_put_the_yellow_and_white_mug_to_the_front_of_the_white_mug")
    ((_, mug, place),) = world.environment.goal
    targets, path = act(world, mug, pick_and_place(arm, mug, place))
    assert targets.objects == [mug, "table"]
    assert targets.points[-1, 2] == pytest.approx(0.9, abs=0.005)
    assert np.linalg.norm((targets.points[-1] - path[-1])[:2]) < 0.05


@pytest.mark.slow
def test_an_item_left_on_what_a_basket_holds_names_the_basket():
    world, arm = start("pick_up_the_butter_and_place_it_in_the_basket")
    can, butter = "tomato_sauce_1", "butter_1"
    motions = pick_and_place(arm, can, "basket_1"), pick_and_place(arm, butter, can)
    targets, _ = act(world, butter, *motions)
    assert world.environment.holds(["on", butter, can])
    assert targets.objects == [can, "basket_1", butter, "basket_1"]


@pytest.mark.parametrize(
    ("lower", "base", "upper", "named"),
    [(BOWL, PLATE, CHEESE, BOWL), (CHEESE, "flat_stove_1_cook_region", BOWL, CHEESE)],
)
def test_a_stack_outside_a_container_names_its_top(lower, base, upper, named):
    world, arm = start("put_the_bowl_on_the_plate")
    motions = pick_and_place(arm, lower, base), pick_and_place(arm, upper, lower)
    assert act(world, upper, *motions)[0].objects[2:] == [upper, named]


def test_of_nested_containers_the_inner_one_is_named():
    world, arm = start(
        "LIVING_ROOM_SCENE4_stack_the_left_bowl_on_the_right_bowl_and_place_them_in_the_tray"
    )
    pudding = "chocolate_pudding_1"
    motions = pick_and_place(arm, BOWL, "wooden_tray_1"), pick_and_place(arm, pudding, BOWL)
    assert act(world, BOWL, *motions)[0].objects == [BOWL, "wooden_tray_1", pudding, BOWL]


def test_a_carry_into_a_drawer_names_the_drawer():
    world, arm = start("KITCHEN_SCENE10_put_the_black_bowl_in_the_top_drawer_of_the_cabinet")
    targets, _ = act(world, BOWL, pick_and_place(arm, BOWL, "wooden_cabinet_1_top_region"))
    assert world.environment.succeeded()
    assert targets.parts == [f"{BOWL}_main", "wooden_cabinet_1_cabinet_top"]
