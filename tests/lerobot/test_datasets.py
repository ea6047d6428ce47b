"""Datasets out and in, against LeRobot's own reader."""

import json

import numpy as np
import pytest
from lerobot.datasets import LeRobotDataset
from websockets.sync.client import connect

import affordwire
from affordwire.cli import main
from affordwire.data.dataset import Dataset
from affordwire.data.label_table import read_labels
from affordwire.data.labels import label
from affordwire.data.lerobot.export import export
from affordwire.data.lerobot.notes import NOTES
from affordwire.data.lerobot.prepare import prepare_lerobot
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.serving import wire
from affordwire.training.loop import train
from tests.lerobot.conftest import SETTINGS, write_v2
from tests.stand_ins import served
from tests.toy import tiny_config


def test_lerobot_opens_an_export(prepared, exported, moka_file, tmp_path):
    theirs = LeRobotDataset("local/export", exported, video_backend="pyav", return_uint8=True)
    assert (len(theirs), theirs.num_episodes, theirs.fps) == (len(prepared), 2, 20)
    for sample in 0, 40, len(prepared) - 1:
        frame, row = theirs[sample], prepared.frames[sample]
        assert frame["task"] == "turn on the stove and put the moka pot on it"
        np.testing.assert_array_equal(frame["action"], prepared.actions[row["step"]])
        np.testing.assert_array_equal(frame["observation.state"], row["state"])
        np.testing.assert_array_equal(frame["affordance.target"][:2], row["targets"][0])
        wrist = frame["observation.images.image2"].permute(1, 2, 0).numpy()
        assert abs(wrist / 1 - prepared.images([sample])[0, 1]).mean() < 6
    label([moka_file], tmp_path / "labels.parquet", 1)
    stages = read_labels(tmp_path / "labels.parquet", filters=[("noop", "==", False)])["stage"]
    assert list(map(int, theirs.hf_dataset["affordance.stage"])) == stages.to_pylist()


@pytest.mark.parametrize("videos", [True, False])
def test_a_round_trip_changes_only_what_the_codec_does(prepared, exported, tmp_path, videos):
    if not videos:
        export(prepared.root, exported := tmp_path / "images", videos=False)
        (exported / NOTES).unlink()  # It is then known as a conversion by its keys and tasks.
    back = prepare_lerobot(exported, tmp_path / "back", SETTINGS, 1)
    assert back.embodiment == PANDA
    np.testing.assert_array_equal(back.actions, prepared.actions)
    for column in "state", "targets", "step":
        np.testing.assert_array_equal(back.frames[column], prepared.frames[column])
    ours, again = (one.images(range(len(back))) / 1 for one in (prepared, back))
    assert abs(again - ours).mean() < (5 if videos else 1e-9)
    assert abs(again - ours)[1:].mean() < abs(again[1:] - ours[:-1]).mean()


def test_an_export_records_its_format(exported):
    assert json.loads((exported / NOTES).read_text())["format_version"] == 1


def test_export_replaces_nothing_and_needs_every_frame(prepared, exported, butter_file, tmp_path):
    with pytest.raises(AffordwireError, match="exists already"):
        export(prepared.root, exported)
    main(["prepare", str(butter_file), "--preset", "nano", "--size", "16", "--out", str(tmp_path)])
    with pytest.raises(AffordwireError, match="--frame-stride 1"):
        export(tmp_path, tmp_path / "out")


@pytest.fixture
def arm(tmp_path):
    """Five joints and three wide cameras, in whose frame t the brightness is 10 t."""
    random, ramp = np.random.default_rng(0), 10 * np.arange(12, dtype=np.uint8)
    frames = np.broadcast_to(ramp[:, None, None, None], (12, 24, 32, 3))
    cameras = {f"observation.images.{name}": frames for name in ("top", "left", "right")}
    numbers = [random.uniform(900, 3000, (12, 5)) for _ in range(3)]
    return write_v2(
        tmp_path / "arm",
        [cameras | {"action": one, "observation.state": one, "task": "fold"} for one in numbers],
    )


def test_another_robot_trains_loads_and_serves(arm, tmp_path):
    dataset = prepare_lerobot(arm, tmp_path / "data", SETTINGS, 1, ["right", "top", "left"])
    robot = dataset.embodiment
    assert (robot.cameras, len(robot.actions), robot.control_hz) == (
        ("right", "top", "left"),
        5,
        10,
    )
    np.testing.assert_allclose(dataset.images(range(12))[:, 0, 9, 9, 0], range(0, 120, 10), atol=3)
    with pytest.raises(AffordwireError, match=r"no contact labels.*`base`"):
        train(tiny_config(steps=2, state="full"), dataset.root, tmp_path / "head")
    train(tiny_config(steps=2, state="full", wiring="base"), dataset.root, tmp_path / "run")

    request = {f"observation/{one}": np.zeros((24, 32, 3), np.uint8) for one in robot.cameras}
    request["observation/top"] = np.zeros((48, 20, 3), np.uint8)
    request |= {"observation/state": np.full(5, 2000.0), "prompt": "fold"}
    with served(affordwire.load(tmp_path / "run")) as url, connect(url) as socket:
        assert wire.unpack(socket.recv())["embodiment"]["name"] == "arm"
        socket.send(wire.pack(request))
        actions = wire.unpack(socket.recv())["actions"]
        with pytest.raises(AffordwireError, match="trained for arm"):
            evaluate(url, tmp_path / "eval", EvalSettings("libero_goal", 7, workers=1))
    assert actions.shape[1] == 5 and 900 <= actions.min() < actions.max() <= 3000


def test_prepare_resumes_and_notices_a_changed_video(arm, tmp_path):
    def stamps():
        dataset = prepare_lerobot(arm, tmp_path / "data", SETTINGS, 1)
        files = (dataset.root / f"episodes/{one.key}.frames" for one in dataset.episodes)
        return [file.stat().st_mtime_ns for file in files]

    before = stamps()
    with (arm / "videos/chunk-000/observation.images.top/episode_000001.mp4").open("ab") as video:
        video.write(b"\0\0\0\x08free")
    assert [a == b for a, b in zip(before, stamps(), strict=True)] == [True, False, True]
    assert len(Dataset(tmp_path / "data")) == 36


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda video: video.unlink(), r"lacks 1 of its 12 tables and videos.*episode_000002\.mp4"),
        (lambda video: video.write_text("version https"), r"episode_000002\.mp4 cannot be read"),
    ],
)
def test_a_missing_or_damaged_video_is_named(arm, tmp_path, damage, message):
    damage(arm / "videos/chunk-000/observation.images.left/episode_000002.mp4")
    with pytest.raises(SystemExit, match=message):
        main(["prepare", str(arm), "--workers", "1", "--out", str(tmp_path / "data")])
