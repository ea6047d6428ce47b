"""Init states as users save them."""

import os
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch

from affordwire.errors import AffordwireError
from affordwire.sim.environment import Environment
from affordwire.sim.episode import Episode
from affordwire.sim.init_states import init_states
from affordwire.sim.problem import read_problem
from affordwire.sim.starts import Starts
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks, stock_tasks

STATES = np.arange(12.0).reshape(3, 4) / 8


def saved(path):
    return replace(stock_tasks()[0], init_states=path)


def write_pickle(path, content, protocol=pickle.DEFAULT_PROTOCOL):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(content, protocol))


def save_states(bddl, path, settled=False):
    """Three states of the task in `bddl`."""
    world, states = World(*find_tasks([str(bddl)]), None), []
    for trial in range(3):
        world.start_fresh(trial, 0)
        if not settled:
            world.environment.sample_scene(np.random.RandomState(trial))
        states.append(world.snapshot())
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(np.array(states), path)
    return states


@pytest.mark.parametrize(
    "content",
    [
        STATES,
        np.asfortranarray(STATES),
        list(STATES),
        STATES.tolist(),
        [list(row) for row in STATES],
        torch.tensor(STATES),
        torch.tensor(STATES, dtype=torch.float32),
        torch.tensor(STATES.T.copy()).T,
        torch.tensor(np.vstack([STATES, STATES]))[3:],
        list(torch.tensor(STATES)),
    ],
)
@pytest.mark.parametrize("protocol", [2, 5])
def test_arrays_tensors_and_lists_give_the_same_states(tmp_path, content, protocol):
    torch.save(content, tmp_path / "a.init", pickle_protocol=protocol)
    np.testing.assert_array_equal(init_states(saved(tmp_path / "a.init")), STATES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([], "empty"),
        ({"states": STATES}, "holds a dict"),
        ([[0.0, 1.0], [0.0]], "differ in length"),
        ([[0.0], [np.nan]], "state 1 holds NaN"),
        (np.zeros((2, 2, 2)), "sequence"),
        (torch.zeros(1).expand(10**6, 10**6), "over the limit"),
    ],
)
def test_other_content_is_refused(tmp_path, content, cause):
    torch.save(content, tmp_path / "a.init")
    with pytest.raises(AffordwireError, match=rf"a\.init does not hold init states .*{cause}"):
        init_states(saved(tmp_path / "a.init"))


def test_init_states_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_pickle(tmp_path / "a.init", Payload())
    with pytest.raises(AffordwireError, match="mkdir"):
        init_states(saved(tmp_path / "a.init"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("place", "settled"),
    [
        ("bddl_files/mine/a.pruned_init", False),
        ("bddl_files/mine/a.init", True),
        ("init_files/mine/a.pruned_init", True),
    ],
)
def test_a_trial_starts_from_the_users_state(write_task, tmp_path, place, settled):
    bddl = write_task(name="bddl_files/mine/a.bddl")
    states = save_states(bddl, tmp_path / place, settled)
    world = World(*find_tasks([str(bddl.parent)]), None)
    world.start_trial(2, 7)
    np.testing.assert_allclose(
        world.environment.position("bowl_1")[:2], states[2][10:12], atol=1e-3
    )


@pytest.mark.parametrize(
    ("changes", "line", "cause"),
    [
        ([("0.03 0.10 0.05 0.12", "0.03 0.16 0.05 0.18")], 14, r"plate_1 is \d cm outside"),
        ([("On bowl_1 main_table_left", "In bowl_1 cabinet_1_top_region")], 13, "outside"),
        ([("(:init", "(:init (Open cabinet_1_top_region)")], 13, r"not as \(Open"),
        (
            [
                ("LIBERO_", "LIBERO_Living_Room_"),
                ("main_table", "living_room_table"),
                ("- table", "- living_room_table"),
            ],
            13,
            "bowl_1 is 49 cm too high",
        ),
    ],
)
def test_states_of_another_scene_are_refused(write_task, tmp_path, changes, line, cause):
    save_states(write_task(name="old.bddl"), tmp_path / "mine.pruned_init")
    world = World(*find_tasks([str(write_task(*changes))]), None)
    with pytest.raises(AffordwireError, match=rf"mine\.bddl, line {line}: in state 0 .*{cause}"):
        world.start_trial(0, 7)


@pytest.mark.slow
def test_the_states_of_all_stock_tasks_would_pass_as_a_users():
    environment = None
    for task in sorted(stock_tasks(), key=lambda task: repr(read_problem(task.bddl).scene)):
        own = replace(task, stock=False)
        if not (environment and environment.change_task(own)):
            environment = Environment(own, visuals=False)
        np.testing.assert_array_equal(
            Starts(environment).init_state(Episode(task, 0)), init_states(task)[0]
        )
