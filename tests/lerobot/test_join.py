"""Labels for conversions, which are made here in each of the ways that public ones differ."""

import numpy as np
import pytest
from lerobot.datasets import LeRobotDataset

from affordwire.cli import main
from affordwire.data.lerobot.join import join
from affordwire.data.lerobot.source import Source
from affordwire.errors import AffordwireError
from tests.lerobot.conftest import write_v2


def conversion(prepared, root, axes=(), late=0, blank=False, margin=0):
    """Version 2.0 with its own keys, a gripper of 0 and 1, and a last episode of no demo's."""
    episodes = []
    for number in 0, 1:
        samples = np.flatnonzero(prepared.frames["episode"] == number)
        shown = np.minimum(samples + late, samples[-1])
        images = np.flip(prepared.images(shown), [2 + axis for axis in axes]) * (not blank)
        images = images[:, :, margin : 64 - margin, margin : 64 - margin]
        actions = prepared.actions[prepared.frames["step"][samples]].copy()
        actions[:, -1] = actions[:, -1] < 0
        episodes.append(
            {"hand": images[:, 1], "far": images[:, 0], "actions": actions, "task": "t"}
        )
    return write_v2(
        root, [*episodes, episodes[0] | {"actions": episodes[0]["actions"] / 2}], "v2.0"
    )


@pytest.mark.parametrize(("axes", "late"), [((0, 1), 1), ((1,), 0)])
def test_labels_follow_the_flip_and_the_offset(prepared, moka_file, tmp_path, axes, late):
    theirs = conversion(prepared, tmp_path / "theirs", axes, late)
    before = {path: path.read_bytes() for path in theirs.rglob("*.*")}
    joined = join([moka_file], theirs, tmp_path / "out", 1)
    assert {path: path.read_bytes() for path in theirs.rglob("*.*")} == before
    assert joined.alignment.offset == late and list(joined.matched) == [0, 1]
    assert joined.unmatched == {2: "no demo has its actions"}

    out = Source(tmp_path / "out")
    expected = prepared.frames["targets"][prepared.frames["episode"] == 1][late:].copy()
    for axis in axes:
        expected[..., 1 - axis] = 1 - expected[..., 1 - axis]
    found = out.targets(out.episodes[1], ["far", "hand"])
    np.testing.assert_allclose(found[: len(expected)], expected, rtol=1e-5, atol=1e-5)
    assert np.isnan(out.targets(out.episodes[2], ["far", "hand"])).all()


def test_lerobot_opens_a_joined_dataset_of_version_3(exported, moka_file, tmp_path):
    out, pictures = tmp_path / "out", tmp_path / "pictures"
    main(f"label {moka_file} --join {exported} --out {out} --overlays {pictures}".split())
    first, again = (LeRobotDataset("local/one", root).hf_dataset for root in (exported, out))
    for key in "affordance.target", "affordance.valid", "affordance.stage", "action":
        np.testing.assert_allclose(np.stack(again[key]), np.stack(first[key]), atol=1e-5, rtol=1e-5)
    assert [path.name for path in pictures.glob("*.png")] == ["episode_0.png"]


def test_it_never_guesses(prepared, moka_file, butter_file, tmp_path):
    theirs = conversion(prepared, tmp_path / "theirs", blank=True)
    with pytest.raises(AffordwireError, match="leave doubt that they show these demos"):
        join([moka_file], theirs, tmp_path / "out", 1)
    with pytest.raises(AffordwireError, match="no episode"):
        join([butter_file], theirs, tmp_path / "out", 1)
    with pytest.raises(AffordwireError, match="is cropped"):
        join([moka_file], conversion(prepared, tmp_path / "crop", margin=2), tmp_path / "out", 1)
    assert not (tmp_path / "out").exists()
