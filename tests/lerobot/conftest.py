"""These tests need LeRobot, which `make test-lerobot` installs beside the simulator."""

import json
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from affordwire.conventions import Rendering
from affordwire.data.dataset import DatasetSettings
from affordwire.data.lerobot.export import export
from affordwire.data.prepare import prepare

collect_ignore_glob = [] if find_spec("lerobot") else ["test_*.py"]

SETTINGS = DatasetSettings(Rendering(64), jpeg_quality=None)


@pytest.fixture(scope="session")
def prepared(moka_file, tmp_path_factory):
    return prepare([moka_file], tmp_path_factory.mktemp("prepared"), SETTINGS, workers=1)


@pytest.fixture(scope="session")
def exported(prepared, tmp_path_factory):
    export(prepared.root, out := tmp_path_factory.mktemp("lerobot") / "export")
    return out


def write_v2(root, episodes, version="v2.1", fps=10):
    """A dataset as LeRobot 0.3 laid it out. An episode has a `task`, and arrays."""
    import av

    features = {}
    for index, episode in enumerate(episodes):
        columns = {}
        for key, values in ((key, one) for key, one in episode.items() if key != "task"):
            features[key] = {"dtype": "float32", "shape": values.shape[1:], "names": [key]}
            if values.ndim == 2:
                columns[key] = pa.array(list(values.astype(np.float32)))
                continue
            features[key] |= {"dtype": "video", "names": ["height", "width", "channel"]}
            path = root / f"videos/chunk-000/{key}/episode_{index:06d}.mp4"
            path.parent.mkdir(parents=True, exist_ok=True)
            with av.open(path, "w") as video:
                stream = video.add_stream("libx264", fps, {"crf": "15"})
                stream.height, stream.width = values.shape[1:3]
                for image in values:
                    video.mux(stream.encode(av.VideoFrame.from_ndarray(image.copy(), "rgb24")))
                video.mux(stream.encode())
        (root / "data/chunk-000").mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), root / f"data/chunk-000/episode_{index:06d}.parquet")
    info = {
        "codebase_version": version,
        "robot_type": "arm",
        "fps": fps,
        "chunks_size": 1000,
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-000/{video_key}/episode_{episode_index:06d}.mp4",
        "features": features,
    }
    (root / "meta").mkdir()
    (root / "meta/info.json").write_text(json.dumps(info))
    lines = [{"episode_index": n, "tasks": [one["task"]]} for n, one in enumerate(episodes)]
    (root / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return root
