"""Our simulator against stock LIBERO."""

from contextlib import closing

import numpy as np
import pytest

from affordwire.conventions import Rendering
from affordwire.errors import AffordwireError
from affordwire.scripted.demonstrator import check_scriptable, demonstrate
from affordwire.sim.oracle import oracle_centre
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks
from benchmarks.stock import Stock

STEPS, LIMIT = 100, 1e-5
# A stove that lights, and a grasp that magnifies any change in the solver.
QUICK = [("libero_goal", 7), ("libero_spatial", 5)]
EVERY_TASK = [
    pytest.param(suite, index, marks=[] if (suite, index) in QUICK else pytest.mark.slow)
    for suite in ("libero_spatial", "libero_object", "libero_goal", "libero_10")
    for index in range(10)
]


def contact_rich_actions(world, trial):
    """The demonstrator's where it succeeds; otherwise dive at the target, grab it and drag it."""
    random = np.random.default_rng(0)
    world.start_trial(trial, 7)
    try:
        check_scriptable(world.environment)
        recording = demonstrate(world, random)
    except AffordwireError:
        recording = None
    if recording:
        padding = np.tile([0.1, -0.1, 0, 0, 0, 0.1, 1], (max(0, STEPS - len(recording.actions)), 1))
        return np.vstack([recording.actions, padding])
    world.start_trial(trial, 7)
    target, actions = oracle_centre(world.environment), []
    for step in range(STEPS):
        target = oracle_centre(world.environment) if step < 50 else target
        goal = target + (step > 70) * np.array([0, 0.1, 0.1])
        reach = np.clip(12 * (goal - world.state()[:3]), -1, 1)
        actions.append([*reach, *random.normal(0, 0.05, 3), 1 if step > 55 else -1])
        world.step(actions[-1])
    return np.array(actions)


def gripper_touches_something(world):
    model = world.model
    names = [
        [model.body(body).name for body in pair]
        for pair in model.geom_bodyid[world.data.contact.geom]
    ]
    return any(a.startswith("gripper") != b.startswith("gripper") for a, b in names)


def stock_parts_from_itself(task, actions):
    """Whether a nudge the size of a rounding error takes stock past the limit by the last step."""

    def joints(nudge):
        stock = Stock(task, size=None)
        stock.start(0)
        stock.env.sim.data.qpos[1] += nudge * 1e-15
        return np.array([(stock.step(one), stock.env.sim.data.qpos.copy())[1] for one in actions])

    untouched = joints(0)
    return any(abs(joints(nudge) - untouched).max() > LIMIT for nudge in range(1, 13))


@pytest.mark.parametrize(("suite", "index"), EVERY_TASK)
def test_an_episode_matches_stock(suite, index):
    """Some contacts turn on the last bit. We may part from stock only where stock itself does."""
    (task,) = find_tasks([suite], [index])
    with closing(World(task, Rendering())) as world, closing(Stock(task)) as stock:
        actions = contact_rich_actions(world, trial=0)
        world.start_trial(0, 7)
        stock.start(0, lazy=True)
        touching, joints, pixels = 0, 0.0, [abs(world.images() - stock.images().astype(int)).mean()]
        for step, action in enumerate(actions):
            look = step in (len(actions) // 2, len(actions) - 1)
            assert world.step(action) == stock.step(action, render=look), f"success at step {step}"
            joints = max(joints, abs(world.data.qpos - stock.env.sim.data.qpos).max())
            if joints > LIMIT:
                break
            np.testing.assert_allclose(world.state(), stock.state(), atol=LIMIT)
            touching += gripper_touches_something(world)
            if look:
                pixels.append(abs(world.images() - stock.images().astype(int)).mean())
    print(f"{suite} {index}: step {step}, joints {joints:.1e}, pixels {max(pixels):.4f}")
    assert max(pixels) < 0.1
    if joints > LIMIT:
        assert stock_parts_from_itself(task, actions[: step + 1])
    else:
        assert touching >= 10


@pytest.mark.parametrize(
    ("suite", "index"),
    [pytest.param("libero_spatial", 4, marks=pytest.mark.slow), ("libero_10", 9)],
)
def test_trial_k_is_the_scene_of_stocks_kth_episode(suite, index):
    (task,) = find_tasks([suite], [index])
    world, stock, expected = World(task, None), Stock(task, size=None), []
    fixtures = [world.model.body(body).name for body in world.environment.fixtures]
    for trial in range(3):
        stock.start(trial)
        poses = [stock.env.sim.model._model.body(name).pos.copy() for name in fixtures]
        expected.append((poses, stock.env.sim.data.qpos.copy()))
    assert not np.array_equal(expected[1][0], expected[2][0])

    for trial in (2, 0, 1, 2):  # In any order, and whatever happened before.
        world.start_trial(trial, 7)
        np.testing.assert_array_equal(
            world.model.body_pos[world.environment.fixtures], expected[trial][0]
        )
        np.testing.assert_allclose(world.data.qpos, expected[trial][1], atol=1e-6)
        world.step([1, 1, 1, 0, 0, 0, 1])


def test_an_episode_does_not_depend_on_the_one_before():
    world = World(find_tasks(["libero_goal"], [8])[0], None)
    actions = contact_rich_actions(world, trial=1)

    def play():
        world.start_trial(1, 7)
        return [(world.step(action), world.snapshot().tobytes()) for action in actions]

    first = play()
    world.start_fresh(3, 0)
    for action in actions[:40]:
        world.step(action)
    assert play() == first
    assert first[-1][0] and not first[0][0]
