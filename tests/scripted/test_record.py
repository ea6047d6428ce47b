import h5py
import numpy as np
import pytest

from affordwire.data import download as download_module
from affordwire.data.demos import list_demos, read_demo
from affordwire.errors import AffordwireError
from affordwire.scripted.record import record_demos
from affordwire.sim.init_states import init_states
from affordwire.suites.tasks import find_tasks
from benchmarks.stock import Stock


def test_demos_solve_the_task_in_stock_from_new_scenes(moka_file):
    (file,) = list_demos([moka_file])
    stock = Stock(file.task, size=None)
    for name in file.names:
        demo = read_demo(file, name)
        stock.place_fixtures(demo.scene.model)
        stock.show(demo.states[0])
        assert not stock.env.check_success()
        stock.show(demo.states[-1])
        assert stock.env.check_success()
        with h5py.File(moka_file) as stored:  # An observation follows its action.
            np.testing.assert_allclose(
                stored[f"data/{name}/obs/ee_states"][-2], stock.state()[:6], atol=1e-6
            )
        objects_xy = [10, 11, 17, 18]
        assert abs(init_states(file.task) - demo.states[0])[:, objects_xy].max(axis=1).min() > 1e-4


def test_finished_files_are_reused_and_never_replaced(moka_file):
    tasks, before = find_tasks(["libero_10"], [2]), moka_file.stat().st_mtime_ns
    assert record_demos(tasks, 2, moka_file.parents[1]) == [moka_file]
    with pytest.raises(AffordwireError, match="other demos"):
        record_demos(tasks, 3, moka_file.parents[1])
    assert moka_file.stat().st_mtime_ns == before


def test_a_task_beyond_the_script_is_named_and_the_rest_recorded(tmp_path):
    with pytest.raises(AffordwireError, match=r"1 of 2 tasks.*\n.*middle_drawer.* needs a drawer"):
        record_demos(find_tasks(["libero_goal"], [0, 8]), 1, tmp_path, workers=1)
    assert [path.name for path in tmp_path.glob("*/*")] == ["put_the_bowl_on_the_plate_demo.hdf5"]


def test_download_asks_for_the_missing_files_of_the_suite(tmp_path, monkeypatch):
    names = ["README.md", "libero_10/a_demo.hdf5", "libero_10/b_demo.hdf5", "libero_90/c_demo.hdf5"]
    asked = []
    monkeypatch.setattr(download_module, "list_repo_files", lambda *_, **__: names)
    monkeypatch.setattr(
        download_module, "snapshot_download", lambda _, **options: asked.append(options)
    )
    (tmp_path / "libero_10").mkdir()
    (tmp_path / names[1]).touch()
    assert download_module.download(["libero_10"], tmp_path) == [tmp_path / n for n in names[1:3]]
    assert asked == [{"repo_type": "dataset", "local_dir": tmp_path, "allow_patterns": [names[2]]}]
