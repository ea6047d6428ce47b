import os
import shutil

import numpy as np
import pytest

from affordwire.errors import AffordwireError
from affordwire.sim import installation
from affordwire.sim.init_states import init_states
from affordwire.sim.stock import libero_envs, suppress_output
from affordwire.sim.world import World
from affordwire.suites.tasks import SUITES, check_suite, find_tasks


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


@pytest.mark.parametrize(
    ("typed", "suite"),
    [
        ("libero_long", "libero_10"),
        ("LIBERO-Long", "libero_10"),
        ("libero10", "libero_10"),
        ("LIBERO-Goal", "libero_goal"),
        ("goal", "libero_goal"),
        ("LIBERO 90", "libero_90"),
    ],
)
def test_a_suite_is_found_by_its_usual_spellings(typed, suite):
    assert check_suite(typed) == suite
    assert find_tasks([typed, suite], [3]) == find_tasks([suite], [3])


def rows(*paths, indices=None):
    return [(t.suite, t.index, t.name) for t in find_tasks(list(map(str, paths)), indices)]


def test_the_files_of_one_folder_are_the_suite_custom(write_task):
    b, a = write_task(name="x/b.bddl"), write_task(name="x/a.bddl")
    assert rows(b, a, a.parent / "../x/a.bddl") == [("custom", 0, "b"), ("custom", 1, "a")]


def test_files_of_two_folders_are_two_suites(write_task):
    near, far = write_task(name="near/a.bddl"), write_task(name="far away/a.bddl")
    assert rows(near, far) == [("near", 0, "a"), ("far_away", 0, "a")]


def test_a_folder_is_a_suite(write_task):
    folder = write_task(name="mine/b.bddl").parent
    write_task(name="mine/a.BDDL")
    write_task(("(:goal", "(:goals"), name="mine/c.bddl")
    (folder / "._a.bddl").write_bytes(b"\0")
    assert rows(folder, indices=[1, 0]) == [("mine", 1, "b"), ("mine", 0, "a")]
    with pytest.raises(AffordwireError, match=r"c\.bddl, line 16"):
        rows(folder)
    with pytest.raises(AffordwireError, match="mine has tasks 0 to 2, not 3"):
        rows(folder, indices=[3])
    with pytest.raises(AffordwireError, match=r"holds no BDDL files.*mine"):
        rows(folder.parent)


@pytest.mark.parametrize(
    ("folders", "names"),
    [
        (["fork/libero_goal", "custom"], ["custom-libero_goal", "custom-custom"]),
        (["v1/bddl_files/mine", "v2/bddl_files/Mine"], ["v1-mine", "v2-Mine"]),
        (["a b", "a_b"], ["a_b.1", "a_b.2"]),
    ],
)
def test_suites_never_share_a_name(write_task, folders, names):
    paths = [write_task(name=f"{folder}/a.bddl").parent for folder in folders]
    assert [suite for suite, *_ in rows(*paths)] == names


def test_a_stock_name_means_the_stock_suite_whatever_is_in_the_working_folder(
    write_task, tmp_path, monkeypatch
):
    write_task(name="libero_goal/a.bddl")
    monkeypatch.chdir(tmp_path)
    assert [suite for suite, *_ in rows("libero_goal", "./libero_goal", indices=[0])] == [
        "libero_goal",
        "custom-libero_goal",
    ]


def test_the_packaged_assets_have_the_stock_fingerprint(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("AFFORDWIRE_ASSETS", raising=False)
    assert installation.assets_fingerprint() == installation.STOCK_ASSETS


def test_the_assets_fingerprint_follows_content_and_not_place(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def fingerprint(folder):
        monkeypatch.setenv("AFFORDWIRE_ASSETS", str(tmp_path / folder))
        return installation.assets_fingerprint()

    texture = tmp_path / "here/scenes/wood.png"
    texture.parent.mkdir(parents=True)
    texture.write_bytes(b"light")
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    (tmp_path / "there/.DS_Store").touch()
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/scenes").symlink_to(texture.parent)
    first = fingerprint("here")
    assert first == fingerprint("here") == fingerprint("there") == fingerprint("linked")
    texture.write_bytes(b"black")
    os.utime(texture, ns=(0, 0))
    assert fingerprint("here") == fingerprint("linked") != first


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


def test_stock_libero_still_finds_its_files():
    libero_envs()
    from libero.libero import get_libero_path

    assert os.listdir(get_libero_path("bddl_files"))  # noqa: PTH208
