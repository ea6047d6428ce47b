"""The label table as a file: what it says of this machine, and what may replace it."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

from affordwire.cli import main
from affordwire.data import labels
from affordwire.data.demos import list_demos
from affordwire.data.label_table import SCHEMA, read_labels
from affordwire.data.labels import label
from affordwire.errors import AffordwireError
from tests.data import damage


def sources(table):
    return sorted(set(table["source"].to_pylist()))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Label into one table. Returns its rows and how many demos that replayed."""
    replayed, find = [], labels.find_targets
    monkeypatch.setattr(labels, "find_targets", lambda demo: replayed.append(demo) or find(demo))

    def run(*demos, out=tmp_path / "l.parquet"):
        replayed.clear()
        counts = label(demos, out, 1)
        return (pq.read_table(out).to_pylist(), counts), len(replayed)

    run.replayed = replayed
    return run


def test_format_1_opens_whole_and_has_todays_labels(released, short_file, tmp_path):
    old = read_labels(released / "labels.parquet")
    assert old.schema.equals(SCHEMA) and len(old) == 54
    assert sources(old) == [str(short_file)]
    label([short_file], released / "labels.parquet", 1)
    new = read_labels(released / "labels.parquet")
    words = ["source", "task", "demo", "frame", "object"]
    assert new.select(words).equals(old.select(words))
    np.testing.assert_allclose(new["agentview_u"].to_numpy(), old["agentview_u"].to_numpy())


@pytest.mark.parametrize(
    ("cwd", "named", "out", "stored"),
    [
        ("released", "demos", "labels/l.parquet", "demos"),
        ("work", "../released/demos", "l.parquet", "../released/demos"),
        ("released", "{}/released/demos", "{}/work/l.parquet", "demos"),
        ("work", "{}/released/demos", "{}/l.parquet", "released/demos"),
        ("work", "{}/released/demos", "l.parquet", ".l.demos/demos"),
        ("work", "{}/released/demos", "{}/other/l.parquet", ".l.demos/demos"),
    ],
)
def test_the_source_is_relative_and_leads_to_the_file(
    short_file, tmp_path, monkeypatch, cwd, named, out, stored
):
    (tmp_path / cwd).mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / cwd)
    out = Path(out.format(tmp_path))
    for _ in range(2):
        label([Path(named.format(tmp_path))], out, 1)
        table = pq.read_table(out)
        assert sources(table) == [f"{stored}/{short_file.name}"]
    assert tmp_path.name not in str(table.schema.metadata)
    (found,) = sources(read_labels(out, filters=[("frame", ">", 0)]))
    monkeypatch.chdir("/")
    assert short_file.samefile(found)


def test_a_shared_table_finds_the_demos_beside_it_or_says_where_to_put_them(released, monkeypatch):
    label([released / "demos"], released / "l.parquet", 1)
    moved = released.rename(released.with_name("moved"))
    monkeypatch.chdir("/")
    assert Path(*sources(read_labels(moved / "l.parquet"))).parent == moved / "demos"
    shutil.rmtree(moved / "demos")
    with pytest.raises(AffordwireError, match=f"Put the demo file.*{moved}/demos/"):
        read_labels(moved / "l.parquet")


def test_demos_are_added_and_left_out_of_the_same_table(short_file, tmp_path):
    def demos(*flags):
        main(["label", str(short_file.parent), "--out", str(out), "--workers", "1", *flags])
        rows = pq.read_table(out, filters=[("frame", "==", 0)]).to_pylist()
        return [(Path(row["source"]).stem[:3], row["demo"][-1]) for row in rows]

    out = tmp_path / "l.parquet"
    assert demos("--exclude", f"{short_file}:demo_1") == [("put", "0"), ("put", "2")]
    shutil.copy(short_file, short_file.with_name("own.hdf5"))
    assert len(demos()) == 6
    assert demos("--exclude", short_file.name, "own:demo_0") == [("own", "1"), ("own", "2")]


def test_only_new_and_changed_demos_are_labelled_again(run, short_file, edited, tmp_path):
    def turn_the_arm(data):
        data["demo_1/states"][:, 1] += 0.1

    first, _ = run(short_file)
    assert run(short_file) == (first, 0)
    other = edited(short_file, turn_the_arm, "other.hdf5")
    assert run(other, short_file) == (run(other, short_file, out=tmp_path / "a.parquet")[0], 1)
    with h5py.File(other, "r+") as file:
        turn_the_arm(file["data"])
    moved = short_file.rename(short_file.with_name("moved.hdf5"))
    assert run(moved, other) == (run(moved, other, out=tmp_path / "b.parquet")[0], 1)


@pytest.mark.parametrize("change", [("LABEL_VERSION", 99), ("assets_fingerprint", lambda: "other")])
def test_other_rules_or_assets_label_all_again(run, short_file, monkeypatch, change):
    run(short_file)
    monkeypatch.setattr(labels, *change)
    assert run(short_file)[1] == 3


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.slice(1),
        lambda table: table.drop_columns("part"),
        lambda table: table.set_column(SCHEMA.get_field_index("x"), "x", table["y"]),
    ],
)
def test_an_edited_table_is_not_taken_for_labels(run, short_file, tmp_path, edit):
    first, _ = run(short_file)
    pq.write_table(edit(pq.read_table(tmp_path / "l.parquet")), tmp_path / "l.parquet")
    assert run(short_file) == (first, 3)


def test_the_table_of_another_file_of_the_same_name_is_not_replaced(run, short_file, edited):
    run(edited(short_file, lambda data: None, "monday/demo.hdf5"))
    assert run(edited(short_file, lambda data: None, "copy/demo.hdf5"))[1] == 0
    with pytest.raises(AffordwireError, match="another --out"):
        run(edited(short_file, lambda data: data.copy("demo_1", "demo_3"), "tuesday/demo.hdf5"))


def test_a_file_that_is_split_among_jobs_keeps_its_order(run, short_file, tmp_path, monkeypatch):
    whole = run(short_file)
    monkeypatch.setattr(labels, "DEMOS_IN_A_JOB", 2)
    monkeypatch.setattr(labels, "spread", lambda work, jobs, _: map(work, [*jobs][::-1]))
    assert run(short_file, out=tmp_path / "split.parquet") == whole


@pytest.mark.parametrize("harm", [damage.truncate, damage.empty])
def test_a_damaged_table_is_noticed_and_made_again(short_file, tmp_path, harm):
    out = tmp_path / "l.parquet"
    label([short_file], out, 1)
    before = out.read_bytes()
    harm(out)
    with pytest.raises(AffordwireError, match="affordwire label"):
        read_labels(out)
    label([short_file], out, 1)
    assert out.read_bytes() == before


def test_a_changed_number_is_noticed(short_file, tmp_path):
    out = tmp_path / "l.parquet"
    label([short_file], out, 1)
    column = pq.read_metadata(out).row_group(0).column(SCHEMA.get_field_index("wrist_u"))
    content = bytearray(out.read_bytes())
    content[column.data_page_offset - 20] ^= 1
    out.write_bytes(content)
    with pytest.raises(AffordwireError, match="damaged"):
        read_labels(out)
    label([short_file], out, 1)
    assert len(read_labels(out)) == 54


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [(None, "another --out"), ({"affordwire": json.dumps({"format_version": 3})}, "Upgrade")],
)
def test_someone_elses_table_is_not_replaced(released, short_file, metadata, cause):
    out = released / "labels.parquet"
    pq.write_table(pq.read_table(out).replace_schema_metadata(metadata), out)
    before = out.read_bytes()
    with pytest.raises(AffordwireError, match=cause):
        label([short_file], out, 1)
    assert out.read_bytes() == before


def test_every_bad_file_is_named_at_once_before_any_work(run, short_file):
    short_file.with_name("empty.hdf5").touch()
    with h5py.File(short_file, "r+") as file:
        del file["data/demo_0/states"]
        file["data/demo_2"].attrs["model_file"] = "<mujoco"
    with pytest.raises(AffordwireError, match=r"2 demo files.*\n.*empty.*\n.*:demo_0 .*:demo_2$"):
        run(short_file.parent)
    assert not run.replayed


@pytest.mark.parametrize(
    "pattern",
    [
        "{}/demos/more/cut [1]_demo.hdf5",
        "demos/more/cut [1]_demo.hdf5",
        "./demos/more/",
        "more",
        "cut [1]_demo.hdf5",
        "cut [1]_demo",
        "cut [1]",
        "more/*.hdf5",
        "cut*",
    ],
)
def test_ways_to_name_a_file_to_leave_out(released, short_file, monkeypatch, pattern):
    monkeypatch.chdir(released)
    (released / "demos/more").mkdir()
    (released / "demos/more/cut [1]_demo.hdf5").touch()
    (file,) = list_demos([Path("demos")], [pattern.format(released)])
    assert file.path.samefile(short_file)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("bowel*", "matches none"), ("", "matches none"), ("*:demo_9", "none"), ("*", "every demo")],
)
def test_a_pattern_that_leaves_out_nothing_or_everything_is_refused(short_file, pattern, cause):
    with pytest.raises(AffordwireError, match=cause):
        list_demos([short_file], [pattern])
