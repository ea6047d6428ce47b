import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from affordwire.cli import main
from affordwire.conventions import Rendering
from affordwire.files import read_json
from tests.invented import read_table, write_evaluation

HEADLINE = Path(__file__).parents[2] / "results/headline"
BASE = {"libero_goal/0": "1000dd", "libero_goal/1": "111111", "libero_10/2": "11w000"}
BETTER = {"libero_goal/0": "11111d", "libero_goal/1": "111111", "libero_10/2": "1d1111"}


@pytest.fixture
def base(tmp_path):
    return write_evaluation(tmp_path / "base", BASE)


def compare(out, *arguments):
    main(["compare", *map(str, arguments), "--out", str(out)])
    return read_json(out / "comparison.json")


def test_differences_are_b_minus_a_overall_by_suite_and_by_task(tmp_path, base, capsys):
    out = tmp_path / "out"
    (found,) = compare(out, base, write_evaluation(tmp_path / "better", BETTER))["comparisons"]
    assert (found["a"], found["b"], found["only_a"], found["only_b"]) == ("base", "better", 1, 8)
    assert (found["difference"], found["p_value"]) == (7 / 18, 2 * (1 + 9) / 2**9)
    assert 0 < found["interval"][0] < 7 / 18 < found["interval"][1]
    differences = {
        name: one["difference"] for name, one in (found["suites"] | found["tasks"]).items()
    }
    assert differences == {
        "libero_goal": 4 / 12,
        "libero_10": 3 / 6,
        "libero_goal/0": 4 / 6,
        "libero_goal/1": 0,
        "libero_10/2": 3 / 6,
    }
    lost = {"suite": "libero_10", "task_index": 2, "trial": 1, "succeeded": "a"}
    assert [one for one in found["disagreements"] if one["succeeded"] == "a"] == [lost]
    rows = read_table(out, "disagreements")
    assert [(row["Result of a"], row["Result of b"]) for row in rows[:2]] == [
        ("success", "dropped"),
        ("wrong-object", "success"),
    ]
    assert len(rows) == len(found["disagreements"]) == 9
    causes = {row["Cause"]: (row["base"], row["better"]) for row in read_table(out, "causes")}
    assert (causes["missed-grasp"], causes["all"]) == (("6", "0"), ("9", "2"))
    suites = [row["Suite"] for row in read_table(out, "differences")]
    assert suites == ["libero_10 (1 of 10 tasks)", "libero_goal (2 of 10 tasks)", "all"]
    assert "better against base: +38.9" in capsys.readouterr().out
    for path in filter(Path.is_file, out.rglob("*")):
        assert "2 of the 10" in path.read_text() and str(tmp_path) not in path.read_text(), path


def test_each_pair_uses_the_episodes_that_it_shares_and_says_so(tmp_path, base):
    better = write_evaluation(tmp_path / "better", BETTER)
    short = write_evaluation(tmp_path / "short", {"libero_goal/0": "01", "libero_goal/5": "11"})
    found = compare(tmp_path / "out", base, better, short)
    pairs = [
        (one["a"], one["b"], one["episodes"], one["difference"]) for one in found["comparisons"]
    ]
    assert pairs == [
        ("base", "better", 18, 7 / 18),
        ("base", "short", 2, 0),
        ("better", "short", 2, -0.5),
    ]
    assert "base and short are paired on the 2 episodes that they share" in found["notes"][0]
    row = read_table(tmp_path / "out", "differences")[-1]
    assert (row["a"], row["Suite"]) == ("better", "libero_goal (1 of 10 tasks)")
    assert found["notes"][0] in row["Protocol notes"]


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"seed": 0}, "seed was 7, now 0"),
        ({"fresh_scenes": True}, "fresh_scenes"),
        ({"variations": {"layout": 1}}, "layout"),
        ({"max_steps": 150}, "max_steps was 520, now 150"),
        ({"instruction": "close the drawer"}, "instruction"),
    ],
)
def test_other_scenes_or_limits_are_refused_with_the_reason(tmp_path, base, changes, cause):
    other = write_evaluation(tmp_path / "other", BASE, **changes)
    with pytest.raises(SystemExit, match=f"base and other did not run the same .*{cause}"):
        compare(tmp_path / "out", base, other)
    assert not (tmp_path / "out").exists()


def test_other_differences_are_shown(tmp_path, base):
    other = write_evaluation(tmp_path / "other", BASE, rendering=Rendering(96), execute=5)
    assert compare(tmp_path / "out", base, other)["notes"] == [
        "The setting rendering.size differs: 256 in base, 96 in other.",
        "The setting execute differs: None in base, 5 in other.",
    ]
    assert "other: Frames rendered at 96 px" in (tmp_path / "out/tables/tasks.tex").read_text()


def test_format_1_and_a_quick_starts_folder_can_be_compared(tmp_path):
    changed = shutil.copytree(HEADLINE / "eval", tmp_path / "changed")
    lines = changed / "episodes.jsonl"
    lines.write_text(lines.read_text().replace("true", "false", 6))
    found = compare(tmp_path / "out", HEADLINE, changed)
    (pair,) = found["comparisons"]
    assert (pair["a"], pair["successes_a"], pair["difference"]) == ("headline", 973, -0.006)
    assert [one["failures"] for one in found["evaluations"]] == [None, None]


@pytest.mark.parametrize(
    "folders, names",
    [(["a/eval", "b/eval"], ("a/eval", "b/eval")), (["a", "a/../a"], ("a (1)", "a (2)"))],
)
def test_names_are_as_much_of_the_paths_as_tells_them_apart(tmp_path, folders, names):
    folders = [write_evaluation(tmp_path / folder, BASE) for folder in folders]
    (pair,) = compare(tmp_path / "out", *folders)["comparisons"]
    assert (pair["a"], pair["b"], pair["difference"], pair["p_value"]) == (*names, 0, 1)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["base"], "Give 2 to 20"),
        (["base", "missing"], "missing holds no evaluation"),
        (["base", "apart"], "no episode in common"),
        (["base", "base", "--names", "x"], "2 different names"),
    ],
)
def test_bad_arguments_are_named(tmp_path, base, monkeypatch, arguments, cause):
    monkeypatch.chdir(write_evaluation(tmp_path / "apart", {"libero_goal/9": "1"}).parent)
    with pytest.raises(SystemExit, match=cause):
        compare(tmp_path / "out", *arguments)


@pytest.mark.parametrize("name", ["report.html", "comparison.json", "tables/tasks.csv", "tables"])
def test_someone_elses_file_is_never_replaced(tmp_path, base, name):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text('{"comparisons": []}')
    with pytest.raises(SystemExit, match="Choose another --out"):
        compare(tmp_path / "out", base, base)
    assert list(filter(Path.is_file, (tmp_path / "out").rglob("*"))) == [theirs]
    assert theirs.read_text() == '{"comparisons": []}'


def test_an_earlier_comparison_is_replaced_and_an_evaluation_is_not(tmp_path, base):
    compare(tmp_path / "out", base, base)
    (tmp_path / "out/notes.txt").write_text("mine")
    assert compare(tmp_path / "out", base, base, "--names", "x", "y")["comparisons"][0]["a"] == "x"
    assert (tmp_path / "out/notes.txt").read_text() == "mine"
    with pytest.raises(SystemExit, match="holds results"):
        compare(base, base, base)


def test_compare_and_report_import_nothing_heavy(tmp_path, base):
    code = (
        "import sys; from affordwire.cli import main\n"
        "main(['compare', 'base', 'base', '--out', 'out']); main(['report', 'base'])\n"
        "heavy = {'torch', 'mujoco', 'libero', 'h5py', 'numba', 'scipy', 'matplotlib'}\n"
        "sys.exit(sorted(heavy & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
