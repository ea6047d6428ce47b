"""LIBERO-PRO's layout, on a small copy made from stock's files. benchmarks/ has the real ones."""

import shutil

import numpy as np
import pytest

from affordwire.cli import main
from affordwire.data import benchmarks
from affordwire.errors import AffordwireError
from affordwire.evaluation import pool
from affordwire.evaluation.film import film
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.sim.init_states import init_states
from affordwire.sim.pro_objects import LIKE, register_pro_objects
from affordwire.sim.stock import libero_envs
from affordwire.sim.world import World
from affordwire.suites.libero_pro import STOCK_SUITE
from affordwire.suites.tasks import find_tasks, stock_tasks
from tests.stand_ins import Wanderer, line_simulator


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    root = tmp_path_factory.mktemp("pro")
    for suite, stock in STOCK_SUITE.items():
        for task in (task for task in stock_tasks() if task.suite == stock):
            text = task.bddl.read_text().replace("(:language ", "(:language Now ")
            bddl, states = (root / kind / suite for kind in ("bddl_files", "init_files"))
            for folder in bddl, states:
                folder.mkdir(parents=True, exist_ok=True)
            yellow = (
                text.replace("flat_stove", "yellow_stove") if suite.endswith("_object") else text
            )
            (bddl / task.bddl.name).write_text(yellow)
            shutil.copy(task.init_states, states)
    return root


def test_its_suites_have_stocks_order_and_step_limits(copy):
    tasks = find_tasks(["LIBERO-PRO"], benchmark_dir=copy)
    assert len(tasks) == len({(task.suite, task.index) for task in tasks}) == 160
    (ours,), (stock,) = (
        find_tasks([s], [3], benchmark_dir=copy) for s in ("libero_long_swap", "10")
    )
    assert (ours.suite, ours.name, ours.max_steps) == ("libero_10_swap", stock.name, 520)


@pytest.mark.parametrize("published", [False, True])
def test_the_policy_gets_the_files_words_unless_the_published_ones_are_asked_for(
    copy, tmp_path, monkeypatch, published
):
    monkeypatch.setattr(pool, "_simulator", line_simulator)
    options = {"benchmark_dir": copy, "published_prompts": published, "workers": 1, "size": 16}
    policy, settings = Wanderer(), EvalSettings("libero_goal_lan", 7, trials=1, **options)
    summary = evaluate(policy, tmp_path, settings)
    assert policy.batches[0][0].instruction == "now " * (not published) + "turn on the stove"
    assert summary["protocol"]["published_prompts"] == published
    assert any("file names" in one for one in summary["departures"]) == published
    assert not any("not one of" in one for one in summary["departures"])


@pytest.mark.slow
def test_an_episode_records_its_wording_and_is_filmed_without_naming_its_suite(copy, tmp_path):
    options = {"benchmark_dir": copy, "vary": "language", "workers": 1, "size": 16, "draft": True}
    policy = Wanderer()
    evaluate(policy, tmp_path, EvalSettings("libero_object_lan", 0, 1, max_steps=2, **options))
    (outcome,) = read_outcomes(tmp_path)
    assert outcome.reworded == policy.batches[0][0].instruction and "within" in outcome.reworded
    assert film(tmp_path, benchmark_dir=copy, workers=1)[0].is_file()


def test_a_misspelt_suite_gets_a_hint():
    with pytest.raises(AffordwireError, match=r"LIBERO-PRO.* has libero_goal_swap"):
        find_tasks(["libero_goal_swp"])


def test_a_new_stove_is_built_and_turns_on(copy):
    (task,) = find_tasks(["libero_goal_object"], [7], benchmark_dir=copy)
    world = World(task, None)
    world.start_trial(0, 7)
    assert not world.environment.succeeded()
    world.data.joint("yellow_stove_1_button").qpos = 1
    assert world.environment.succeeded()


def test_each_new_type_reads_its_own_model():
    register_pro_objects(LIKE.keys())
    for kind in LIKE:
        made = libero_envs().OBJECTS_DICT[kind](name="one")
        assert made.category_name == kind and made.file.endswith(f"/{kind}.xml")


def test_states_may_be_numpys_but_never_its_pickles(copy, tmp_path):
    root = shutil.copytree(
        copy / "bddl_files/libero_goal_swap", tmp_path / "bddl_files/libero_goal_swap"
    )
    states = tmp_path / "init_files" / root.name / "turn_on_the_stove.pruned_init.npz"
    states.parent.mkdir(parents=True)
    np.savez(states, states=np.eye(3))
    (task,) = find_tasks([root.name], [7], benchmark_dir=tmp_path)
    np.testing.assert_array_equal(init_states(task), np.eye(3))
    np.savez(states, states=np.array([print]))
    with pytest.raises(AffordwireError, match="does not hold init states"):
        init_states(task)


def test_download_puts_it_where_eval_looks(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(AffordwireError, match="download --benchmark libero_pro"):
        find_tasks(["libero_goal_swap"])
    monkeypatch.setattr(benchmarks, "snapshot_download", lambda *_, **__: None)
    with pytest.raises(SystemExit, match="320 files did not arrive"):
        main(["download", "--benchmark", "libero_pro"])
    monkeypatch.setattr(
        benchmarks,
        "snapshot_download",
        lambda *_, local_dir, **__: shutil.copytree(copy, local_dir),
    )
    main(["download", "--benchmark", "libero_pro"])
    assert len(find_tasks(["libero_goal_swap"])) == 10
