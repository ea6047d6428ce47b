"""A world runs any episode, and keeps nothing of the ones before."""

import gc
import weakref
from dataclasses import dataclass

import numpy as np
import pytest

from affordwire.sim.episode import Episode
from affordwire.sim.starts import describe_fall
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks

BOWL, STOVE = find_tasks(["libero_goal"], [8, 7])
(BUTTER,) = find_tasks(["libero_object"], [6])


@dataclass(frozen=True)
class Nudge:
    name: str = "nudge"
    level: int = 1

    def apply(self, environment, random):
        environment.data.joint("plate_1_joint0").qpos[0] += random.uniform(0.02, 0.04)


def play(world, episode):
    world.start(episode)
    actions = np.random.default_rng(0).uniform(-1, 1, (5, 7))
    return [(world.step(action), world.snapshot().tobytes()) for action in actions]


def test_an_episode_is_the_same_after_any_other_tasks():
    episodes = [Episode(BOWL, 2), Episode(STOVE, 1, fresh_scene=True), Episode(BUTTER, 1)]
    alone = {episode: play(World(episode.task, None), episode) for episode in episodes}
    world = World(STOVE, None)
    for episode in [*episodes, *episodes[::-1]]:
        assert play(world, episode) == alone[episode]
        assert world.task == world.environment.task == episode.task


def test_a_variation_follows_from_the_trial_the_seed_and_its_name():
    world = World(BOWL, None)

    def shift(trial, seed, variation):
        places = []
        for variations in (), (variation,):
            world.start(Episode(BOWL, trial, seed, variations=variations))
            places.append(world.environment.position("plate_1")[0])
        return round(places[1] - places[0], 6)

    shifts = [shift(0, 7, Nudge()), shift(1, 7, Nudge()), shift(0, 8, Nudge())]
    shifts.append(shift(0, 7, Nudge("other")))
    assert len(set(shifts)) == 4 and all(0.02 < one < 0.04 for one in shifts)
    assert shift(0, 7, Nudge()) == shifts[0]


@pytest.mark.parametrize("ending", ["close", "change", "drop"])
def test_the_model_is_freed_without_the_cycle_collector(ending):
    gc.disable()
    try:
        world = World(BOWL, None)
        play(world, Episode(BOWL, 0))
        model, data = weakref.ref(world.model), weakref.ref(world.data)
        if ending == "close":
            world.close()
        elif ending == "change":
            world.start(Episode(BUTTER, 0))
        else:
            del world
        assert model() is None and data() is None
    finally:
        gc.enable()


def test_a_fresh_scene_that_throws_an_object_off_the_table_is_drawn_again(monkeypatch):
    falls = []

    def noting(environment):
        falls.append(describe_fall(environment))
        return falls[-1]

    monkeypatch.setattr("affordwire.sim.world.describe_fall", noting)
    world = World(*find_tasks(["libero_spatial"], [2]), None)
    for trial in range(2_000_000, 2_000_008):  # LIBERO drops a bowl onto the plate in one.
        world.start_fresh(trial, seed=0)
        assert world.environment.position("akita_black_bowl_2")[2] > 0.85
    assert any(falls)
