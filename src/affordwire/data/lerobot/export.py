"""Writing a prepared dataset as a LeRobot dataset of version 3."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from affordwire.data.dataset import Dataset
from affordwire.data.lerobot import ACTION, IMAGES, LIBERO_CAMERAS, STATE, require_lerobot
from affordwire.data.lerobot.labels import STAGE, describe_labels, to_columns
from affordwire.data.lerobot.notes import write_notes
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError
from affordwire.files import atomic, require_empty


def export(data: Path, out: Path, videos: bool = True) -> int:
    """Write the dataset at `data` to the new folder `out`, and return its number of frames.

    Args:
        data: A prepared dataset that has every frame.
        out: Appears whole or not at all.
        videos: Store the frames with LeRobot's default codec. Otherwise, as lossless images.

    Raises:
        AffordwireError: If the dataset has a frame stride, or `out` is in use.
    """
    dataset, out = Dataset(data), Path(out)
    if (stride := dataset.settings.frame_stride) > 1:
        raise AffordwireError(
            f"{data} has one frame in {stride}, and LeRobot needs them all. Prepare the demos "
            "again, in another folder, with --frame-stride 1."
        )
    require_empty(out)
    require_lerobot()
    os.environ.setdefault("SVT_LOG", "1")  # The encoder would print 20 lines for each video.
    from lerobot.datasets import LeRobotDataset

    robot = dataset.embodiment
    cameras = list(LIBERO_CAMERAS) if robot == PANDA else [IMAGES + one for one in robot.cameras]
    features = _features(dataset, cameras, videos)
    with atomic(out) as scratch:
        written = LeRobotDataset.create(
            "local/export",
            round(robot.control_hz),
            features,
            scratch,
            "panda" if robot == PANDA else robot.name,
            use_videos=videos,
            streaming_encoding=videos,
            encoder_drop_on_full=False,
        )
        for number in tqdm(range(len(dataset.episodes)), "export", unit="episode", disable=None):
            for frame in _frames(dataset, number, cameras):
                written.add_frame({key: frame[key] for key in (*features, "task")})
            written.save_episode()
        written.finalize()
        notes = {
            "embodiment": asdict(robot),
            "cameras": cameras,
            "simulator": dataset.simulator,
            "label_version": dataset.label_version,
            "tasks": {n: [one.suite, one.task] for n, one in enumerate(dataset.episodes)},
        }
        write_notes(scratch, notes)
    return len(dataset)


def _features(dataset: Dataset, cameras: list[str], videos: bool) -> dict[str, dict[str, Any]]:
    robot, side = dataset.embodiment, dataset.settings.rendering.size
    view = {"shape": (side, side, 3), "names": ["height", "width", "channels"]}
    features = {key: view | {"dtype": "video" if videos else "image"} for key in cameras}
    for key, names in (STATE, robot.state), (ACTION, robot.actions):
        if names:
            features[key] = {"dtype": "float32", "shape": (len(names),), "names": list(names)}
    return features | (describe_labels(cameras) if dataset.has_labels else {})


def _frames(dataset: Dataset, episode: int, cameras: list[str]) -> list[dict[str, Any]]:
    samples = np.flatnonzero(dataset.frames["episode"] == episode)
    rows = dataset.frames[samples]
    # The first camera stands still, so its target moves only when a stage ends.
    moves = np.diff(np.nan_to_num(rows["targets"][:, 0]), axis=0).any(axis=1)
    columns = to_columns(rows["targets"], np.append(0, moves.cumsum()))
    columns[STAGE] = columns[STAGE][:, None]
    columns |= {STATE: rows["state"].copy(), ACTION: dataset.actions[rows["step"]]}
    columns |= dict(zip(cameras, dataset.images(samples).swapaxes(0, 1), strict=True))
    task = {"task": dataset.episodes[episode].instruction}
    return [task | {key: columns[key][row] for key in columns} for row in range(len(rows))]
