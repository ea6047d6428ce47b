import json
import re
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import h5py
import mujoco
import numpy as np
import pytest

from affordwire.data.demos import list_demos, read_demo
from affordwire.errors import AffordwireError
from affordwire.scripted import progress
from affordwire.scripted.attempts import FIRST_SCENE, Attempt, Demonstrator, ScriptedDemo
from affordwire.scripted.portable import portable_xml
from affordwire.scripted.record import record_demos
from affordwire.sim.episode import Episode
from affordwire.sim.init_states import init_states
from affordwire.sim.installation import assets_folder
from affordwire.suites.tasks import find_tasks
from benchmarks.stock import Stock

STOVE = find_tasks(["libero_goal"], [7])
"""The task with the shortest demos."""
FORMAT_1 = Path(__file__).parents[1] / "stored" / "demos"


def content(path):
    """Every array and attribute of a file."""
    found = {}

    def note(name, member):
        found[name] = {key: np.asarray(value).tolist() for key, value in member.attrs.items()}
        if isinstance(member, h5py.Dataset):
            found[name] = member[:].tolist()

    with h5py.File(path) as file:
        file.visititems(note)
    return found


@pytest.fixture(scope="module")
def stove_file(tmp_path_factory):
    return record_demos(STOVE, 3, tmp_path_factory.mktemp("stove"), workers=1)[0]


@pytest.fixture
def copy(stove_file, tmp_path):
    (tmp_path / "libero_goal").mkdir()
    return Path(shutil.copy(stove_file, tmp_path / "libero_goal"))


@pytest.fixture
def attempts(monkeypatch):
    """The numbers of the attempts that this process makes."""
    made, attempt = [], Demonstrator.__call__

    def counted(self, episode):
        made.append(episode.trial - FIRST_SCENE)
        return attempt(self, episode)

    monkeypatch.setattr(Demonstrator, "__call__", counted)
    return made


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


def test_a_task_beyond_the_script_is_named_and_the_rest_recorded(tmp_path):
    bddl = tmp_path / "lift.bddl"
    bddl.write_text(STOVE[0].bddl.read_text().replace("Turnon flat_stove_1", "Up plate_1"))
    with pytest.raises(AffordwireError, match=r"1 of 2 tasks.*\n.*lift has Up in its goal"):
        record_demos([*find_tasks([str(bddl)]), *STOVE], 1, tmp_path, workers=1)
    assert [path.name for path in tmp_path.glob("*/*")] == ["turn_on_the_stove_demo.hdf5"]


@pytest.mark.slow
def test_two_workers_share_one_task_and_record_the_same_demos(stove_file, tmp_path):
    assert content(*record_demos(STOVE, 3, tmp_path, workers=2)) == content(stove_file)


def test_attempts_count_in_their_own_order_and_failures_end_a_task(tmp_path):
    def finish(task, outcomes):
        episodes = [task.next_episode() for _ in outcomes]
        for episode, succeeds in reversed(list(zip(episodes, outcomes, strict=True))):
            demo = ScriptedDemo({}, {"num_samples": episode.trial, "model_file": ""})
            task.add(Attempt(episode, demo if succeeds else None))

    first, path = Episode(STOVE[0], FIRST_SCENE), tmp_path / "a.hdf5"
    finish(progress.TaskProgress(first, path, 2), [False, True, False, True, True])
    assert [content(path)[f"data/demo_{k}"]["num_samples"] - FIRST_SCENE for k in (0, 1)] == [1, 3]
    finish(task := progress.TaskProgress(first, tmp_path / "b.hdf5", 2), [False] * 12 + [True] * 2)
    assert "succeeded in 0 of 12 scenes" in task.refusal
    assert not task.path.exists()


@pytest.mark.parametrize("per_task", [2, 3])
def test_a_file_with_enough_demos_is_left_as_it_is(copy, tmp_path, attempts, per_task):
    before = copy.stat().st_mtime_ns
    assert record_demos(STOVE, per_task, tmp_path) == [copy]
    assert (copy.stat().st_mtime_ns, attempts) == (before, [])


def test_raising_the_count_adds_the_demos_of_a_fresh_run(stove_file, tmp_path, attempts):
    (path,) = record_demos(STOVE, 2, tmp_path)
    with h5py.File(path, "r+") as file:
        file["mask/train"] = [0]
    record_demos(STOVE, 3, tmp_path)
    assert attempts == [0, 1, 2]
    assert content(path) == content(stove_file) | {"mask": {}, "mask/train": [0]}


def test_each_task_can_have_its_own_count(tmp_path):
    counts = dict(zip(find_tasks(["libero_goal"], [7, 8]), (1, 2), strict=True))
    paths = record_demos(list(counts), counts, tmp_path, workers=1)
    assert [content(path)["data"]["num_demos"] for path in paths] == [1, 2]


def test_an_interrupted_task_resumes(stove_file, tmp_path, attempts, monkeypatch):
    def interrupted(self, episode, attempt=Demonstrator.__call__):
        if attempts == [0, 1]:
            raise KeyboardInterrupt
        return attempt(self, episode)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress, "SAVE_SECONDS", 0)
        patch.setattr(Demonstrator, "__call__", interrupted)
        record_demos(STOVE, 3, tmp_path)
    assert not list(tmp_path.glob("*/*.hdf5"))
    (path,) = record_demos(STOVE, 3, tmp_path)
    assert attempts == [0, 1, 2]
    assert content(path) == content(stove_file)
    assert list(path.parent.iterdir()) == [path]


def zero_the_last_actions(path):
    with h5py.File(path, "r+") as file:
        file[f"data/demo_{len(file['data']) - 1}/actions"][5:9] = 0


def cut_to(size):
    return lambda path: path.write_bytes(path.read_bytes()[:size])


@pytest.mark.parametrize(
    ("damage", "made_again"),
    [(cut_to(0), [0]), (cut_to(999), [0]), (cut_to(-1), [0]), (zero_the_last_actions, [2])],
)
def test_a_damaged_file_is_made_again(stove_file, copy, tmp_path, attempts, damage, made_again):
    damage(copy)
    damaged, said = copy.read_bytes(), []
    record_demos(STOVE, made_again[-1] + 1, tmp_path, announce=said.append)
    assert attempts == made_again
    last = f"data/demo_{made_again[-1]}/actions"
    assert content(copy)[last] == content(stove_file)[last]
    assert "damaged" in said[0]
    assert copy.with_suffix(".hdf5.damaged").read_bytes() == damaged


def human(path):
    with h5py.File(path, "w") as file:
        file["data/demo_0/states"] = np.ones((200, 50))


@pytest.mark.parametrize(
    ("changes", "seed", "reason"),
    [
        ([human], 0, "did not write it"),
        ([human, cut_to(50_000)], 0, "cannot be read"),
        ([lambda path: path.write_text("notes")], 0, "cannot be read"),
        ([], 1, "seed was 0, now 1"),
    ],
)
def test_other_files_are_never_replaced(copy, tmp_path, changes, seed, reason):
    for change in changes:
        change(copy)
    before = copy.read_bytes()
    with pytest.raises(AffordwireError, match=f"other demos.*{reason}"):
        record_demos(STOVE, 4, tmp_path, seed)
    assert copy.read_bytes() == before


def test_a_format_1_file_is_reused_and_added_to(stove_file, tmp_path, attempts):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    (path,) = record_demos(STOVE, 1, tmp_path)
    assert path.read_bytes() == (FORMAT_1 / path.relative_to(tmp_path)).read_bytes()
    record_demos(STOVE, 2, tmp_path)
    assert attempts == [1]
    old, added = "data/demo_0/states", "data/demo_1/states"
    assert content(path)[old] == content(FORMAT_1 / path.relative_to(tmp_path))[old]
    assert content(path)[added] == content(stove_file)[added]


@pytest.mark.parametrize("damage", [cut_to(50_000), zero_the_last_actions])
def test_a_damaged_format_1_file_is_made_again(tmp_path, attempts, damage):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    damage(*tmp_path.glob("*/*.hdf5"))
    record_demos(STOVE, 1, tmp_path)
    assert attempts == [0]


def test_a_users_task_keeps_its_demos_when_only_its_instruction_changes(tmp_path, attempts):
    bddl, out = Path(shutil.copy(STOVE[0].bddl, tmp_path / "mine.bddl")), tmp_path / "out"
    record_demos(find_tasks([str(bddl)]), 1, out)
    bddl.write_text(re.sub(r":language[^)]*", ":language light the hob", bddl.read_text()))
    (path,) = record_demos(find_tasks([str(bddl)]), 1, out)
    assert attempts == [0]
    assert list_demos([path])[0].task.instruction == "light the hob"

    bddl.write_text(bddl.read_text().replace("-0.42", "-0.43"))
    with pytest.raises(AffordwireError, match="another scene or goal"):
        record_demos(find_tasks([str(bddl)]), 1, out)
    path.unlink()
    with pytest.raises(AffordwireError, match=r"mine\.bddl exists"):
        record_demos(find_tasks([str(bddl)]), 1, out)


@dataclass(frozen=True)
class MovedBowl:
    name: str = "moved-bowl"
    level: int = 2

    def apply(self, environment, random):
        environment.data.joint("akita_black_bowl_1_joint0").qpos[0] += 0.01 * self.level


def test_variations_are_applied_and_recorded(stove_file, tmp_path):
    varied = content(*record_demos(STOVE, 1, tmp_path, variations=[MovedBowl()]))
    moved = np.subtract(*(c["data/demo_0"]["init_state"] for c in (varied, content(stove_file))))
    assert moved[10] == pytest.approx(0.02, abs=1e-4)
    assert json.loads(varied["data"]["scripted"])["variations"] == [vars(MovedBowl())]
    with pytest.raises(AffordwireError, match="variations was"):
        record_demos(STOVE, 1, tmp_path)


def test_a_file_that_cannot_grow_gives_one_message_and_loses_nothing(copy, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before)))

    before = copy.read_bytes()
    flags = f"--suite libero_goal --tasks 7 --per-task 4 --out {tmp_path}".split()
    command = [sys.executable, "-m", "affordwire", "demos", *flags]
    run = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert run.returncode == 1
    assert re.fullmatch(f"affordwire demos: cannot write {copy} .*\n", run.stderr)
    assert (list(copy.parent.iterdir()), copy.read_bytes()) == ([copy], before)


def test_files_hold_no_local_path_and_open_in_stock_libero(stove_file, tmp_path, monkeypatch):
    from libero.libero.envs.utils import postprocess_model_xml

    stored = stove_file.read_bytes()
    for local in sys.prefix, "site-packages", str(stove_file.parent), 'file="/':
        assert local.encode() not in stored
    (tmp_path / "libero" / "libero").mkdir(parents=True)  # As in a clone of LIBERO.
    (tmp_path / "libero" / "libero" / "assets").symlink_to(assets_folder())
    monkeypatch.chdir(tmp_path)
    xml = postprocess_model_xml(content(stove_file)["data/demo_0"]["model_file"])
    assert mujoco.MjModel.from_xml_string(xml).nmesh > 50


def test_a_users_own_meshes_are_copied_beside_the_demos(tmp_path):
    mesh = tmp_path / "R&D" / "cup.stl"
    mesh.parent.mkdir()
    mesh.write_bytes(b"solid cup")
    xml = portable_xml(f'<mesh file="{tmp_path}/R&amp;D/cup.stl"/>', tmp_path / "out")
    (name,) = re.findall(r'file="(meshes/\w+\.stl)"', xml)
    assert (tmp_path / "out" / name).read_bytes() == b"solid cup"
    assert portable_xml(xml, tmp_path / "out") == xml
