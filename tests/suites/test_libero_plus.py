"""LIBERO-plus's layout, on a small copy made from stock's files. benchmarks/ has the real ones."""

import json
import shutil
import zipfile
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordwire.cli import main
from affordwire.conventions import Rendering
from affordwire.data import benchmarks
from affordwire.errors import AffordwireError
from affordwire.evaluation import pool
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.reporting.report import write_report
from affordwire.scripted.record import record_demos
from affordwire.sim.episode import Episode
from affordwire.sim.world import World
from affordwire.suites.sampling import stratified_sample
from affordwire.suites.tasks import find_tasks
from benchmarks.robustness.stand_ins import write_stand_ins
from tests.stand_ins import Wanderer, line_simulator, served

SUITE, STOCK, WORDS = "libero_goal_plus", "turn_on_the_stove", "turn on the stove"
SUFFIXES = [
    ("camera", "_view_90_0_100_0_0_initstate_0"),
    ("robot", "_view_0_0_100_0_0_initstate_401"),
    ("noise", "_view_0_0_100_0_0_initstate_0_noise_15"),
    ("language", "_language_3_view_0_0_100_0_0_initstate_0"),
    ("layout", "_moved_level2_sample1"),
    ("light", "_light_1"),
    ("layout", "_add_1"),
]
POSE_401 = [0.02700254, 0.23452894, 0.05138039, -2.59207806, -0.01402227, 1.96584821, 0.77355927]
ROOMS = """
class Dim_Room(Libero_Tabletop_Manipulation):
    # was "scenes/old.xml"
    scene, styles = "scenes/lights/dim.xml", {"floor_style": "new", "wall_style": "plain"}
raise SystemExit("this file must never be run")
"""
CAN = '\nclass Can_1(CustomObjects):\n    path = f"assets/new_objects/can/can.xml"\n'


def write_copy(root):
    (stock,) = find_tasks(["libero_goal"], [7])
    text, names = stock.bddl.read_text(), [STOCK + suffix for _, suffix in SUFFIXES]
    added = text.replace("cream_cheese_1", "can__1_1").replace("- cream_cheese", "- can__1")
    levels = [{"name": name, "difficulty_level": 1 + n % 2} for n, name in enumerate(names)]
    files = {
        f"bddl_files/libero_goal/{STOCK}.bddl": text,
        f"bddl_files/libero_goal/{STOCK}_language_3.bddl": text.replace("Turn on", "Light"),
        f"bddl_files/libero_goal/{names[4]}.bddl": text,
        f"bddl_files/libero_goal/{names[5]}.bddl": text.replace(
            "LIBERO_Tabletop_Manipulation", "Dim_Room"
        ),
        f"bddl_files/libero_goal/{names[6]}.bddl": added,
        "benchmark/libero_suite_task_map.py": f"libero_task_map = { ({'libero_goal': names}) }",
        "benchmark/task_classification.json": json.dumps({"libero_goal": levels}),
        "envs/problems/rooms.py": ROOMS,
        "envs/objects/custom_objects.py": CAN,
        "envs/arenas/style.py": 'FLOOR_STYLE = {"new": "n.png"}\nWALL_STYLE = {"plain": "p.png"}',
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    for name in f"libero_goal/{STOCK}", *(f"libero_newobj/libero_goal/{names[n]}" for n in (4, 6)):
        (path := root / f"init_files/{name}.pruned_init").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(stock.init_states, path)
    return root


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    return write_copy(tmp_path_factory.mktemp("plus"))


@pytest.fixture
def quick(copy, monkeypatch):
    monkeypatch.setattr(pool, "_simulator", line_simulator)
    return EvalSettings(SUITE, benchmark_dir=copy, workers=1, size=16, max_steps=8)


def test_a_name_gives_its_axis_and_no_suffix_reaches_the_prompt(copy):
    tasks = find_tasks([SUITE], benchmark_dir=copy)
    assert [task.axis for task in tasks] == [axis for axis, _ in SUFFIXES]
    assert [task.instruction for task in tasks] == [WORDS] * 3 + ["light the stove"] + [WORDS] * 3
    published = find_tasks([SUITE], [3, 5], benchmark_dir=copy, published_prompts=True)
    assert [task.instruction for task in published] == ["light the stove", f"{WORDS} light 1"]
    # LIBERO-plus's class MountedPanda401 has these joints.
    np.testing.assert_allclose(tasks[1].reset_pose, POSE_401, atol=1e-8)


def test_a_server_gets_the_prompts_and_tasks_without_assets_are_named(quick, tmp_path, capsys):
    with served(policy := Wanderer(chunk=8)) as url:
        summary = evaluate(url, tmp_path, quick)
    heard = Counter(batch[0].instruction for batch in policy.batches)
    assert heard == {WORDS: 4, "light the stove": 1}
    assert summary["complete"] and summary["episodes"] == 5
    assert list(summary["axes"]) == ["camera", "robot", "language", "noise", "layout"]
    assert summary["axes"]["robot"]["levels"].keys() == {"2"}
    left_out = "1 of light, 1 of layout"
    assert left_out in capsys.readouterr().err and left_out in " ".join(summary["departures"])
    assert not any("Trials" in sentence for sentence in summary["departures"])
    lines = [line.split("\t") for line in (tmp_path / "missing.txt").read_text().splitlines()]
    assert [(key, file) for key, _, file in lines] == [
        (f"{SUITE}/5", "dim.xml"),
        (f"{SUITE}/6", "can.xml"),
    ]
    write_report(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "Success by axis and level" in page and left_out in page


def test_the_warning_follows_the_last_command_and_compare_goes_by_axis(quick, tmp_path):
    for axes, missing in ("camera", {}), (("camera", "light"), {"light": 1}):
        summary = evaluate(Wanderer(), tmp_path / "a", replace(quick, axes=axes))
        assert summary["protocol"]["missing"] == missing
    main(["compare", str(tmp_path / "a"), str(tmp_path / "a"), "--out", str(tmp_path / "both")])
    assert "success by axis" in (tmp_path / "both/report.html").read_text()


def test_a_larger_sample_reuses_the_smaller(quick, tmp_path):
    policy = Wanderer()
    for size in 2, 4:
        assert evaluate(policy, tmp_path, replace(quick, sample=size))["episodes"] == size
    assert len(policy.batches) == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trials": 5}, "one trial a task"),
        ({"suite": (SUITE, "libero_goal"), "trials": 1}, "by itself"),
        ({"vary": "noise"}, "only evaluated as it is"),
        ({"axes": "light"}, r"lacks an asset, such as .*dim\.xml"),
        ({"suite": "libero_goal", "axes": "light"}, "none of these tasks"),
        ({"benchmark_dir": "nowhere"}, "download --benchmark libero_plus"),
    ],
)
def test_a_run_that_cannot_be_made_says_why(quick, tmp_path, changes, message):
    with pytest.raises(AffordwireError, match=message):
        evaluate(Wanderer(), tmp_path, replace(quick, **changes))


def test_no_demos_are_recorded_in_its_scenes(copy, tmp_path):
    with pytest.raises(AffordwireError, match="only evaluated as it is"):
        record_demos(find_tasks([SUITE], [0], benchmark_dir=copy), 1, tmp_path)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), st.integers(1, 80), st.integers(0, 99))
def test_a_sample_holds_each_axis_in_proportion(sizes, wanted, seed):
    (stock,) = find_tasks(["libero_goal"], [7])
    axes = np.repeat(range(len(sizes)), sizes)
    tasks = [replace(stock, index=n, axis=f"{axis}", level=n % 3) for n, axis in enumerate(axes)]
    sample = stratified_sample(tasks, wanted, seed)
    assert len(set(sample)) == min(wanted, len(tasks))
    assert set(sample) <= set(stratified_sample(tasks, wanted + 1, seed))
    for axis, size in enumerate(sizes):
        share, count = size / len(tasks), sum(task.axis == f"{axis}" for task in sample)
        assert abs(count - share * len(sample)) <= 1 + share * len(sizes)


def test_tasks_of_one_scene_share_it_and_leave_nothing_behind(copy):
    camera, robot, noise, language = find_tasks([SUITE], range(4), benchmark_dir=copy)
    world, seen = World(language, Rendering(32)), []
    model = world.model
    for task in language, camera, robot, noise, language:
        world.start(Episode(task, 0))
        seen.append((world.images(), world.state(), world.model.camera("agentview").pos.copy()))
    assert world.model is model
    for first, last in zip(seen[0], seen[-1], strict=True):
        np.testing.assert_array_equal(first, last)
    np.testing.assert_allclose([seen[0][2], seen[1][2]], [[0.6586, 0, 1.6104], [0, 0.6586, 1.6104]])
    assert abs(seen[2][1] - seen[0][1])[:3].max() > 0.01
    assert (seen[3][0] != seen[0][0]).any(axis=(1, 2, 3)).tolist() == [True, False]


@pytest.mark.slow
def test_a_room_and_an_object_come_from_the_copys_assets(tmp_path):
    write_stand_ins(write_copy(tmp_path), find_tasks([SUITE], benchmark_dir=tmp_path))
    light, added = find_tasks([SUITE], [5, 6], benchmark_dir=tmp_path)
    world = World(light, None)
    np.testing.assert_allclose(world.model.light_diffuse[0], [0.9, 0.3, 0.3])
    assert world.environment.xml.count("textures/n.png") == 1
    world.start(Episode(added, 0))
    assert world.model.geom("can__1_1_g1").size.tolist() == [0.02] * 3
    assert world.model.light_diffuse[0, 1] != pytest.approx(0.3)


def test_download_unpacks_both_archives_where_eval_looks(copy, tmp_path, monkeypatch):
    with zipfile.ZipFile(code := tmp_path / "code.zip", "w") as archive:
        for file in filter(lambda path: path.is_file(), copy.rglob("*")):
            archive.write(file, f"LIBERO-plus-main/libero/libero/{file.relative_to(copy)}")

    def assets(*_, local_dir, **__):
        local_dir.mkdir()
        with zipfile.ZipFile(local_dir / "assets.zip", "w") as archive:
            archive.writestr("deep/down/assets/new_objects/can/can.xml", "<mujoco/>")
        return local_dir / "assets.zip"

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(benchmarks, "PLUS_ARCHIVE", (copy / "envs/problems/rooms.py").as_uri())
    with pytest.raises(SystemExit, match="is damaged"):
        main(["download", "--benchmark", "libero_plus"])
    monkeypatch.setattr(benchmarks, "PLUS_ARCHIVE", code.as_uri())
    monkeypatch.setattr(benchmarks, "hf_hub_download", assets)
    for flags, missing in (["--no-assets"], 2), ([], 1):
        main(["download", "--benchmark", "libero_plus", *flags])
        assert sum(bool(task.missing) for task in find_tasks([SUITE])) == missing
