"""The demonstrator's skills and its takeovers. LIBERO's own predicates judge each attempt."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from affordwire.errors import AffordwireError
from affordwire.scripted.agenda import next_condition
from affordwire.scripted.attempts import FIRST_SCENE, Demonstrator
from affordwire.scripted.demonstrator import demonstrate, script
from affordwire.scripted.poses import Pose, rotation
from affordwire.scripted.record import record_demos
from affordwire.scripted.takeover import Takeover
from affordwire.sim.episode import Episode
from affordwire.sim.oracle import held_body
from affordwire.sim.robot import GRIP_SITE
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import find_variations

GOAL = find_tasks(["libero_goal"])
BOWL = "akita_black_bowl_1"
vectors = st.lists(st.floats(-1.5, 1.5), min_size=3, max_size=3).map(np.array)


@pytest.fixture(scope="module")
def world():
    return World(GOAL[0], None)


def attempt(world, task, scene=0, vary=()):
    world.start(Episode(task, scene, fresh_scene=True, variations=find_variations(vary)))
    return demonstrate(world, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("suite", "index"),
    [
        pytest.param("libero_goal", 0, id="pull a drawer"),
        pytest.param("libero_goal", 3, id="open a drawer that the goal does not name"),
        pytest.param("libero_goal", 5, id="push a plate"),
        pytest.param("libero_goal", 9, id="lay a bottle on a slope"),
        pytest.param("libero_10", 0, id="share a basket"),
        pytest.param("libero_10", 3, id="fill a drawer, then shut it"),
        pytest.param("libero_10", 5, id="turn a book to fit"),
        pytest.param("libero_10", 9, id="enter from the side, then shut a door"),
        pytest.param("libero_90", 39, id="turn a stove off"),
        pytest.param("libero_90", 6, id="pull a drawer that lies low"),
    ],
)
def test_each_skill_reaches_its_goal(world, suite, index):
    recording = attempt(world, *find_tasks([suite], [index]))
    assert recording and abs(recording.actions).max() <= 1


@pytest.mark.parametrize(
    ("index", "name"), [(0, "wooden_cabinet_1"), (3, BOWL), (9, "wine_bottle_1")]
)
@pytest.mark.slow
def test_like_scenes_get_the_same_grasp(world, index, name):
    """A policy that is shown two mirror images of a grasp learns to aim between them."""
    hands = []
    for scene in range(4):
        world.start(Episode(GOAL[index], FIRST_SCENE + scene, 5, True))
        for action in script(world.environment, np.random.default_rng(0)):
            world.step(action)
            if held_body(world.environment) == world.environment.body(name):
                hands.append(Pose.of(world.data.site(GRIP_SITE)))
                break
    assert len(hands) == 4
    assert max(np.linalg.norm(hands[0].error(hand)[3:]) for hand in hands) < 0.4


def test_only_the_goal_and_the_scene_decide_the_actions(world):
    first = attempt(world, GOAL[8], vary=["layout"])
    world.start(Episode(GOAL[8], 0, fresh_scene=True, variations=find_variations(["layout"])))
    world.task = world.environment.task = replace(GOAL[8], name="x", instruction="turn it on")
    np.testing.assert_array_equal(
        demonstrate(world, np.random.default_rng(0)).actions, first.actions
    )
    world.task = world.environment.task = GOAL[8]


@pytest.mark.parametrize("mishap", ["closed too early", "dropped", "none"])
def test_it_takes_over_in_the_middle_of_an_episode(world, mishap):
    actions = attempt(world, GOAL[1]).actions
    grasp = int((actions[:, 6] > 0).argmax())
    world.start(Episode(GOAL[1], 0, fresh_scene=True))
    for action in actions[: grasp - 9 if mishap == "closed too early" else grasp + 18]:
        world.step(action)
    for _ in range(12):
        world.step([0] * 6 + [-1 if mishap == "dropped" else 1])
    assert (held_body(world.environment) is None) == (mishap != "none")
    recording = demonstrate(world, np.random.default_rng(0))
    assert recording.actions[0, 6] == (1 if mishap == "none" else -1)


def test_of_two_look_alikes_the_nearer_goes_first(world):
    world.start(Episode(*find_tasks(["libero_10"], [8]), 0, fresh_scene=True))
    first, second = (world.data.joint(f"moka_pot_{k}_joint0").qpos for k in (1, 2))
    before = next_condition(world.environment)[1]
    first[:], second[:] = second.copy(), first.copy()
    world.step([0] * 6 + [-1])
    assert {before, next_condition(world.environment)[1]} == {"moka_pot_1", "moka_pot_2"}


@pytest.mark.slow
def test_demos_of_mistakes_begin_near_the_object_and_hold_none_of_the_mistake():
    demonstrator, starts = Demonstrator(Takeover()), []
    for scene in range(4):
        demo = demonstrator(Episode(GOAL[8], FIRST_SCENE + scene, 0, True)).demo
        times, hand = demo.arrays["states"][:, 0], demo.arrays["obs/ee_pos"][0]
        np.testing.assert_allclose(np.diff(times), 0.05)
        starts.append((times[0], np.linalg.norm(hand[:2] - demo.arrays["states"][0, 10:12])))
    seconds, metres = np.transpose(starts)
    assert seconds.min() > 1.2 and np.median(metres) < 0.08


def test_an_attempt_that_prepare_would_refuse_gives_no_demo(monkeypatch):
    def astray(world, random):
        recording = demonstrate(world, random)
        return replace(recording, actions=recording.actions * [-1, -1, -1, 1, 1, 1, 1])

    episode, demonstrator = Episode(GOAL[7], FIRST_SCENE, 0, True), Demonstrator()
    assert demonstrator(episode).demo
    monkeypatch.setattr("affordwire.scripted.attempts.demonstrate", astray)
    assert demonstrator(episode).demo is None


def test_demos_of_mistakes_do_not_mix_with_others(tmp_path):
    record_demos(GOAL[7:8], 1, tmp_path, takeover=Takeover())
    with pytest.raises(AffordwireError, match="start was 'mistakes', now 'scene'"):
        record_demos(GOAL[7:8], 2, tmp_path)


@given(vectors, vectors, vectors, vectors)
def test_a_poses_error_leads_to_the_goal(here, turn, there, other_turn):
    start, goal = Pose(here, rotation(turn)), Pose(there, rotation(other_turn))
    shift, vector = np.split(start.error(goal), 2)
    np.testing.assert_allclose(start.position + shift, goal.position, atol=1e-9)
    turned = Rotation.from_rotvec(vector) * Rotation.from_rotvec(turn)
    np.testing.assert_allclose(turned.as_matrix(), goal.rotation, atol=1e-7)
    np.testing.assert_allclose((start.inverse() @ start).position, 0, atol=1e-9)
