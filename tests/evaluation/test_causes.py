"""Scripted policies that each fail in one way, in the real simulator."""

from dataclasses import replace

import numpy as np
import pytest

from affordwire.evaluation.trace import Trace
from affordwire.scripted.demonstrator import demonstrate
from affordwire.sim.episode import Episode
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks

BOWL, BOTTLE, STOVE = "akita_black_bowl_1", "wine_bottle_1", "flat_stove_1"
ON_STOVE, BOTTLE_ON_CABINET, TURN_ON, ON_PLATE = find_tasks(["libero_goal"], [1, 2, 7, 8])
(STOVE_AND_POT,) = find_tasks(["libero_10"], [2])


@pytest.fixture(scope="module")
def world():
    return World(ON_STOVE, None)


def demo(world, task, scene):
    world.start(Episode(task, scene, fresh_scene=True))
    return demonstrate(world, np.random.default_rng(0)).actions


def record(world, task, scene, actions):
    world.start(Episode(task, scene, fresh_scene=True))
    trace = Trace(world.environment)
    for steps, action in enumerate(actions, start=1):
        trace.add(success := world.step(action))
        if success:
            return trace.conclude(actions[:steps])
    return trace.conclude(actions)


def hold(gripper, steps=30, up=0.0):
    return np.tile([0, 0, up, 0, 0, 0, gripper], (steps, 1))


def closed(actions):
    """The steps from the grasp to the first release."""
    first = int((actions[:, 6] > 0).argmax())
    return first, first + int((actions[first:, 6] < 0).argmax())


def carried(actions, share):
    first, last = closed(actions)
    return actions[: first + int(share * (last - first))]


def pinch_and_leave(actions):
    return np.vstack([actions[: closed(actions)[0]], hold(1, 20), hold(-1, 10), hold(-1, up=0.3)])


def carry_and_let_go(actions):
    return np.vstack([carried(actions, 0.3), hold(1, 10, up=0.5), hold(-1)])


def set_down_short(actions):
    return np.vstack([carried(actions, 0.55), hold(1, 25, up=-0.3), hold(-1), hold(-1, 10, up=0.5)])


@pytest.mark.parametrize("scene", [0, 1])
@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda actions: actions, None),
        (lambda actions: np.vstack([actions[:8], hold(1)]), "no-contact"),
        (pinch_and_leave, "missed-grasp"),
        (carry_and_let_go, "dropped"),
        (set_down_short, "misplaced"),
        (lambda actions: np.vstack([carried(actions, 0.5), hold(1)]), "unfinished"),
    ],
)
def test_each_way_of_failing_to_move_the_bowl_gets_its_cause(world, scene, spoil, cause):
    touched, progress, failure = record(world, ON_STOVE, scene, spoil(demo(world, ON_STOVE, scene)))
    assert (failure, progress) == (cause, cause is None)
    assert touched == (() if cause == "no-contact" else (BOWL,))


@pytest.mark.parametrize(
    "asked, done, touched, cause",
    [
        (ON_STOVE, BOTTLE_ON_CABINET, BOTTLE, "wrong-object"),
        (ON_STOVE, TURN_ON, STOVE, "wrong-object"),
        (TURN_ON, ON_PLATE, BOWL, "wrong-object"),
        (ON_STOVE, ON_PLATE, BOWL, "misplaced"),
    ],
)
@pytest.mark.slow
def test_doing_another_task_of_the_scene(world, asked, done, touched, cause):
    done = replace(done, name=asked.name)  # A fresh scene follows from the task's name.
    assert record(world, asked, 0, demo(world, done, 0)) == ((touched,), 0, cause)


def test_an_empty_hand_that_goes_on_to_the_destination_has_missed_its_grasp(world):
    actions = demo(world, ON_STOVE, 0)
    grasp, release = closed(actions)
    early = np.vstack([actions[: grasp - 8], hold(1, 12), actions[grasp:release]])
    touched, _, cause = record(world, ON_STOVE, 0, np.vstack([early, hold(1, up=-0.3)]))
    assert (touched, cause) == ((STOVE,), "missed-grasp")


@pytest.mark.parametrize("turning, cause", [(0, "missed-grasp"), (5, "unfinished")])
def test_a_knob_that_is_not_turned_or_not_far_enough(world, turning, cause):
    actions = demo(world, TURN_ON, 0)
    turn = closed(actions)[1] - 14
    spoilt = np.vstack([actions[: turn + turning], hold(-1)])
    assert record(world, TURN_ON, 0, spoilt) == ((STOVE,), 0, cause)


def test_half_of_a_long_task_is_unfinished_with_half_the_progress():
    world = World(STOVE_AND_POT, None)
    actions = demo(world, STOVE_AND_POT, 0)
    both = (STOVE, "moka_pot_1")
    assert record(world, STOVE_AND_POT, 0, actions) == (both, 1, None)
    first = np.vstack([actions[: closed(actions)[1] + 8], hold(-1)])
    assert record(world, STOVE_AND_POT, 0, first) == (both[:1], 0.5, "unfinished")
