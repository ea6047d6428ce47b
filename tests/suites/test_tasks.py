import os
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from affordwire.errors import AffordwireError
from affordwire.sim import installation
from affordwire.sim.init_states import init_states
from affordwire.sim.stock import libero_envs, suppress_output
from affordwire.sim.world import World
from affordwire.suites.tasks import SUITES, find_tasks


@pytest.mark.parametrize("suite", SUITES)
def test_tasks_are_liberos_own(suite):
    libero_envs()
    with suppress_output():
        from libero.libero import benchmark

        stock = benchmark.get_benchmark_dict()[suite]()
    tasks = find_tasks([suite])
    assert [(task.name, task.instruction) for task in tasks] == [
        (t.name, t.language) for t in stock.tasks
    ]
    assert init_states(tasks[-1]).shape[0] == 50


def test_bad_suites_and_indices_name_the_choices():
    with pytest.raises(AffordwireError, match="libero_goal"):
        find_tasks(["libero_gaol"])
    with pytest.raises(AffordwireError, match="0 to 9, not 10"):
        find_tasks(["libero_goal"], [10])


def test_init_states_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    task = replace(find_tasks(["libero_goal"], [0])[0], init_states=tmp_path / "a.pruned_init")
    with zipfile.ZipFile(tmp_path / "a.pruned_init", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(Payload()))
    with pytest.raises(AffordwireError, match="mkdir"):
        init_states(task)
    assert not (tmp_path / "ran").exists()


def test_a_bddl_saved_on_windows_gives_the_same_scene(tmp_path):
    text = find_tasks(["libero_goal"], [8])[0].bddl.read_text()
    states = []
    for folder, encoding, newline in ("clean", "utf-8", "\n"), ("mes tâches", "utf-8-sig", "\r\n"):
        path = tmp_path / folder / "mine.bddl"
        path.parent.mkdir()
        path.write_text(f"; {folder}\n{text}", encoding, newline=newline)
        world = World(*find_tasks([str(path)]), None)
        world.start_fresh(0, 0)
        states.append(world.snapshot())
        assert world.task.instruction == "put the bowl on the plate"
    np.testing.assert_array_equal(*states)


def test_another_mujoco_is_refused(monkeypatch):
    real = installation.version
    monkeypatch.setattr(installation, "version", lambda n: "3.4.0" if n == "mujoco" else real(n))
    with pytest.raises(AffordwireError, match=r"pip install mujoco==3\.3\.2"):
        installation.simulator_versions()


@pytest.mark.parametrize(
    "root",
    [
        "/home/a b/workspace/libero-dev/chiliocosm/assets/scenes/../",
        "/Users/é/assets/libero/libero/assets/",
        "C:\\Users\\me\\LIBERO\\libero\\libero\\assets\\",
    ],
)
def test_foreign_asset_paths_are_found(root):
    found = installation.find_asset(root + "textures/light-gray-floor-tile.png")
    assert found == installation.assets_folder() / "textures" / "light-gray-floor-tile.png"


@pytest.mark.parametrize("action", [[0] * 6, [np.nan] * 7])
def test_a_bad_action_is_an_error(action):
    world = World(find_tasks(["libero_object"], [0])[0], None)
    world.start_trial(0, 7)
    with pytest.raises(AffordwireError, match="7 finite numbers"):
        world.step(action)
