"""`prepare` keeps each finished episode, and makes again only what is missing or damaged."""

import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

from affordwire.cli import main
from affordwire.conventions import Rendering
from affordwire.data import maker, plan
from affordwire.data.dataset import Dataset, DatasetSettings
from affordwire.data.manifest import fingerprint, read_manifest
from affordwire.data.prepare import prepare
from affordwire.errors import AffordwireError
from tests.data import damage

SETTINGS = DatasetSettings(Rendering(16), jpeg_quality=None, frame_stride=8)
FRAMES = 3, 3, 1
"""What those settings store of each demo in `short_file`."""


@pytest.fixture
def run(short_file, tmp_path, painted):
    """Prepare into one folder. Returns the dataset and how many frames that drew."""

    def run(demos=(short_file,), out=tmp_path / "out", exclude=(), **changes):
        painted.clear()
        return prepare(demos, out, replace(SETTINGS, **changes), 1, exclude=exclude), len(painted)

    return run


def content(dataset):
    return dataset.fingerprint, dataset.images(range(len(dataset))).tobytes()


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def names(dataset):
    return [episode.demo for episode in dataset.episodes]


def test_a_finished_dataset_is_left_as_it_is(run):
    dataset, _ = run()
    times = {path: path.stat().st_mtime_ns for path in dataset.root.rglob("*")}
    assert run()[1] == 0
    assert times == {path: path.stat().st_mtime_ns for path in dataset.root.rglob("*")}


def test_demos_come_and_go_and_no_frame_is_drawn_twice(run, short_file, tmp_path):
    fresh = content(run(out=tmp_path / "fresh")[0])
    steps = [
        ({"per_task": 1}, ["demo_0"], 3),
        ({"per_task": 2}, ["demo_0", "demo_1"], 3),
        ({"exclude": [f"{short_file.name}:demo_0"]}, ["demo_1", "demo_2"], 1),
        ({"per_task": 1}, ["demo_0"], 0),
        ({}, ["demo_0", "demo_1", "demo_2"], 0),
    ]
    for options, demos, frames in steps:
        dataset, drawn = run(**options)
        assert (names(Dataset(dataset.root)), drawn) == (demos, frames)
    assert content(dataset) == fresh


@pytest.mark.parametrize(
    ("pattern", "harm", "episodes"),
    [
        *(("episodes/*.frames", harm, 1) for harm in (damage.truncate, damage.zero, damage.remove)),
        *(("episodes/*.npz", harm, 1) for harm in (damage.truncate, damage.empty, damage.remove)),
        ("episodes/*.frames", damage.flip_a_bit, 1),
        ("episodes/*.frames", damage.swap, 2),
        ("episodes/*.npz", damage.swap, 2),
        ("frames.npy", damage.zero, 0),
        ("checksums.npy", damage.remove, 0),
        ("dataset.json", damage.edit_json(lambda record: record["episodes"].pop()), 0),
        ("dataset.json", damage.truncate, 0),
        ("prepare.json", damage.truncate, 0),
        ("prepare.json", damage.remove, 0),
    ],
)
def test_only_the_damaged_piece_is_made_again(run, pattern, harm, episodes):
    dataset, _ = run()
    before = content(dataset)
    path = max(dataset.root.glob(pattern), key=lambda path: path.stat().st_size)
    harm(path)
    mended, drawn = run()
    assert (content(mended), drawn) == (before, 3 * episodes)


def test_with_every_episode_gone_all_are_made_again(run):
    dataset, _ = run()
    before = content(dataset)
    shutil.rmtree(dataset.root / "episodes")
    mended, drawn = run()
    assert (content(mended), drawn) == (before, sum(FRAMES))


def test_episodes_outlive_every_other_file(run):
    dataset, _ = run()
    before = content(dataset)
    for path in dataset.root.glob("*.*"):
        damage.zero(path)
    with pytest.raises(AffordwireError, match=r"no readable prepare\.json"):
        run(frame_stride=9)
    mended, drawn = run()
    assert (content(mended), drawn) == (before, 0)


def test_any_history_of_commands_and_damage_ends_in_the_same_dataset(run, tmp_path):
    fresh = content(run(out=tmp_path / "fresh")[0])
    random = np.random.default_rng(0)
    for _ in range(12):
        left_out = [f"*:demo_{number}" for number in random.choice(3, random.integers(3), False)]
        dataset, _ = run(exclude=left_out, per_task=int(random.integers(1, 4)))
        content(dataset)
        for path in random.choice(sorted(dataset.root.rglob("[!.]*.*")), 2, replace=False):
            random.choice([damage.truncate, damage.zero, damage.remove])(path)
    assert content(run()[0]) == fresh


def test_a_full_disk_loses_nothing(run, tmp_path, monkeypatch):
    write, calls = maker.write_table, []

    def fail_the_second_time(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise OSError("No space left on device")
        write(*arguments)

    monkeypatch.setattr(maker, "write_table", fail_the_second_time)
    with pytest.raises(OSError, match="No space"):
        run()
    with pytest.raises(AffordwireError, match="not a finished dataset"):
        Dataset(tmp_path / "out")
    resumed, drawn = run()
    assert (content(resumed), drawn) == (content(run(out=tmp_path / "fresh")[0]), 4)


def test_all_bad_demos_are_named_before_any_work(run, short_file, edited, tmp_path, painted):
    def spoil(data):
        data["demo_0/states"][3, 5] = np.nan
        xml = data["demo_2"].attrs["model_file"]
        data["demo_2"].attrs["model_file"] = xml.replace("plate/texture.png", "plate/lost.png")

    bad = edited(short_file, spoil, "demos/bad.hdf5")
    cut = bad.with_name("cut.hdf5")
    cut.write_bytes(short_file.read_bytes()[:9000])
    with pytest.raises(AffordwireError) as refusal:
        run([bad.parent])
    _, first, second = str(refusal.value).splitlines()
    assert "NaN" in first and "lost.png" in first and "truncated" in second
    assert not painted
    exclude = [word for line in (first, second) for word in line.split("--exclude")[1].split()]
    assert names(run([bad.parent], exclude=exclude)[0]) == ["demo_1"]


def test_a_demo_that_fails_in_its_turn_strands_no_other(run, short_file, monkeypatch):
    read = maker.read_demo

    def fail_the_first(file, name, visuals):
        if name == "demo_0":
            raise AffordwireError("its texture is damaged.")
        return read(file, name, visuals)

    monkeypatch.setattr(maker, "read_demo", fail_the_first)
    with pytest.raises(AffordwireError, match=r"texture is damaged.*--exclude .*:demo_0$"):
        run()
    dataset, drawn = run(exclude=[f"{short_file}:demo_0"])
    assert (names(dataset), drawn) == (["demo_1", "demo_2"], 0)


def test_other_settings_are_refused_only_once_an_episode_is_finished(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(maker, "write_table", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(frame_stride=80)
    dataset, _ = run()
    before = files(dataset.root)
    with pytest.raises(AffordwireError, match="frame_stride was 8, now 3"):
        run(frame_stride=3)
    assert files(dataset.root) == before


@pytest.mark.parametrize("maker_of_pixels", ["describe_renderer", "assets_fingerprint"])
def test_two_renderers_or_sets_of_assets_are_never_mixed(run, monkeypatch, maker_of_pixels):
    dataset, _ = run(per_task=2)
    assert (dataset.renderer, dataset.assets) == ("paint", "stock")
    before = files(dataset.root)
    monkeypatch.setattr(plan, maker_of_pixels, lambda: "another")
    with pytest.raises(AffordwireError, match=r"was '(paint|stock)', now 'another'"):
        run()
    assert files(dataset.root) == before
    assert names(run(per_task=1)[0]) == ["demo_0"]


@pytest.mark.parametrize("name", ["dataset.json", "prepare.json", "actions.npy", "episodes/0.npz"])
def test_someone_elses_files_are_not_overwritten(run, tmp_path, name):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text('{"mine": true}')
    with pytest.raises(AffordwireError, match="someone else's"):
        run()
    assert files(tmp_path / "out") == {theirs: b'{"mine": true}'}


def test_a_later_format_is_not_replaced(run):
    dataset, _ = run()
    for name in "prepare.json", "dataset.json":
        damage.edit_json(lambda record: record.update(format_version=3))(dataset.root / name)
    with pytest.raises(AffordwireError, match="Upgrade affordwire"):
        run()


def test_newer_labels_replace_older_ones_without_rendering(run, monkeypatch):
    old, _ = run()
    targets, images = old.frames["targets"].copy(), content(old)[1]
    find = maker.find_targets
    monkeypatch.setattr(plan, "LABEL_VERSION", old.label_version + 1)
    monkeypatch.setattr(
        maker, "find_targets", lambda demo: replace(new := find(demo), pixels=new.pixels + 1)
    )
    run(per_task=1)
    new, drawn = run()
    assert (new.label_version, content(new)[1], drawn) == (old.label_version + 1, images, 0)
    np.testing.assert_allclose(new.frames["targets"], targets + 1, 1e-6)
    assert new.fingerprint != old.fingerprint


def test_demos_that_were_executed_alike_are_one_episode(run, short_file, edited, tmp_path):
    def change_to(motion, grip):
        def change(data):
            actions = data["demo_0/actions"]
            actions[2, 0], actions[3, :6], actions[3, 6] = motion, 0, grip

        return change

    tame = edited(short_file, change_to(1, -1), "tame.hdf5")
    wild = edited(short_file, change_to(187.5, -0.3), "wild.hdf5")
    dataset, _ = run([tame, wild])
    assert names(dataset) == ["demo_0", "demo_1", "demo_2"]
    assert dataset.frames["last_step"][0] + 1 == 23  # Of 24, as a weaker "open" is a no-op too.
    assert content(run([wild], tmp_path / "wild")[0]) == content(dataset)


def test_a_corrected_instruction_keeps_the_frames(run, short_file, edited):
    def instruct(words, name):
        def change(data):
            data.attrs["bddl_file_name"] = "mine.bddl"
            data.attrs["problem_info"] = json.dumps({"language_instruction": words})

        return edited(short_file, change, name)

    run([instruct("put teh bowl down", "a.hdf5")])
    dataset, drawn = run([corrected := instruct("put the bowl down", "a.hdf5")])
    assert (dataset.episodes[0].instruction, drawn) == ("put the bowl down", 0)
    both, _ = run([corrected, instruct("set it down", "b.hdf5")])
    assert len({episode.key for episode in both.episodes}) == 6


def test_an_idle_demo_is_left_out_and_one_without_contact_has_no_target(run, short_file):
    with h5py.File(short_file, "r+") as file:
        file["data/demo_0/actions"][:, :6] = 0
    dataset, _ = run()
    assert names(dataset) == ["demo_1", "demo_2"]
    assert np.isfinite(dataset.frames["targets"][:3, 0]).all()
    assert np.isnan(dataset.frames["targets"][3]).all()


def test_no_absolute_path_is_stored(short_file, tmp_path, painted, capsys):
    flags = ["--preset", "nano", "--size", "16", "--workers", "1", "--out", str(tmp_path / "out")]
    main(["prepare", str(short_file), *flags, "--exclude", "*plate*:demo_1"])
    assert "of 2 demos" in (printed := capsys.readouterr().out) and "contact: 1" in printed
    assert Dataset(tmp_path / "out").episodes[0].source == f"demos/{short_file.name}"
    assert not any(tmp_path.name.encode() in stored for stored in files(tmp_path / "out").values())


def test_format_1_is_upgraded_without_rendering(run, released):
    old = Dataset(released / "out-of-range")
    images, frames, actions = content(old)[1], old.frames.copy(), old.actions.copy()
    new, drawn = run(out=old.root)
    assert (drawn, content(new)[1], new.label_version) == (0, images, plan.LABEL_VERSION)
    np.testing.assert_array_equal(new.actions, actions)
    for column in "state", "targets":
        np.testing.assert_allclose(new.frames[column], frames[column], atol=1e-5)
    before, after = (
        np.nanmean(np.linalg.norm(one["oracle"] - one["targets"][:, 0], axis=1))
        for one in (frames, new.frames)
    )
    assert after < before  # The oracle pointed at centres.
    damage.flip_a_bit(min(new.root.glob("episodes/*.frames")))
    with pytest.raises(AffordwireError, match="checksum"):
        content(new)


def test_an_upgrade_that_changes_no_label_changes_only_the_oracle(run, released):
    centres = Dataset(released / "in-range").frames["oracle"].copy()
    dataset, _ = run(out=released / "in-range", jpeg_quality=90, per_task=1)
    frames = dataset.frames.copy()
    frames["oracle"] = centres
    as_before = fingerprint(read_manifest(dataset.root), frames, dataset.actions)
    assert dataset.fingerprint != as_before == "a41f4f7199140c09"


def test_format_1_takes_no_frames_that_are_drawn_otherwise(run, released):
    before = files(released / "in-range")
    with pytest.raises(AffordwireError, match="never mixes renderers"):
        run(out=released / "in-range", jpeg_quality=90)
    assert files(released / "in-range") == before


def test_format_1_is_mended_by_a_renderer_that_draws_alike(short_file, released):
    root = released / "out-of-range"
    before = Dataset(root).images(range(7))
    damage.zero(min(root.glob("episodes/*.frames")))
    damage.truncate(max(root.glob("episodes/*.npz")))
    mended = prepare([short_file], root, SETTINGS, 1)
    assert abs(mended.images(range(7)) - before.astype(int)).mean() < 0.1
