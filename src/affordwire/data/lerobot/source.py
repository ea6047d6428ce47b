"""Reading a LeRobot dataset of version 2.0, 2.1 or 3.0 from a folder, without changing it."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from jaxtyping import Float, UInt8
from PIL import Image

from affordwire.data.lerobot import ACTION, INFO, STATE, is_lerobot_dataset, labels, require_lerobot
from affordwire.data.lerobot.notes import read_notes
from affordwire.errors import AffordwireError
from affordwire.files import read_json, validate

VERSIONS = ("v2.0", "v2.1", "v3.0")
DECODED_AT_ONCE = 128
AGAIN = "Download or convert the dataset again."


@dataclass(frozen=True)
class Feature:
    dtype: str
    shape: tuple[int, ...]
    names: Any = None


@dataclass(frozen=True)
class Clip:
    """Where an episode's frames of one camera are."""

    file: Path
    start: float = 0
    """Seconds into the file."""


@dataclass(frozen=True)
class SourceEpisode:
    index: int
    instruction: str
    data: Path
    """Its Parquet file, which in version 3 holds other episodes too."""
    clips: dict[str, Clip] = field(default_factory=dict)
    """For each camera that is stored as video."""


class Source:
    """LeRobot 0.7 opens only version 3, and fetches from the Hub whatever a folder lacks. So the
    tables are read here, and LeRobot decodes the videos.

    Raises:
        AffordwireError: If the folder is of another version, or its metadata is damaged.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        if not is_lerobot_dataset(root):
            raise AffordwireError(f"{root} is not a LeRobot dataset: it has no {INFO}.")
        self.info = validate(dict, read_json(root / INFO, AGAIN), root / INFO, AGAIN)
        if (version := self.info.get("codebase_version")) not in VERSIONS:
            raise AffordwireError(
                f"{root} is a LeRobot dataset of version {version}, and affordwire reads "
                f"{', '.join(VERSIONS)}. Convert it with LeRobot's scripts, or upgrade affordwire."
            )
        self.notes = read_notes(root, AGAIN)
        require_lerobot()
        with _reading(root / "meta"):
            self.fps = float(self.info["fps"])
            self.features = {
                key: Feature(one["dtype"], tuple(one["shape"]), one.get("names"))
                for key, one in self.info["features"].items()
            }
            self.cameras = [key for key, one in self.features.items() if _is_rgb(one)]
            self.episodes = sorted(map(self._episode, self._rows()), key=lambda one: one.index)
        self.action = self._first_of(ACTION, "actions")
        self.state = self._first_of(STATE, "state")
        if not (self.action and self.cameras and self.episodes):
            raise AffordwireError(
                f"{root} needs episodes with `{ACTION}` and an RGB camera. It has "
                f"{len(self.episodes)} episodes of {', '.join(self.features)}."
            )

    def numbers(self, episode: SourceEpisode, key: str) -> np.ndarray:
        """A feature as a table with a row for each frame."""
        with _reading(episode.data):
            column = self._column(episode, key).combine_chunks()
            flat = column.flatten() if hasattr(column, "values") else column
            values = flat.to_numpy(zero_copy_only=False).reshape(len(column), -1)
            if values.shape[1] != np.prod(self.features[key].shape):
                raise ValueError(f"{key} has {values.shape[1]} numbers, unlike in {INFO}")
        if not np.isfinite(values).all():
            raise AffordwireError(
                f"episode {episode.index} of {self.root} has NaN or infinity in {key}."
            )
        return values

    def actions(self, episode: SourceEpisode) -> Float[np.ndarray, "frame action"]:
        return self.numbers(episode, self.action).astype(np.float32)

    def states(self, episode: SourceEpisode) -> Float[np.ndarray, "frame state"]:
        """It has no columns if the dataset has no state."""
        rows = self.numbers(episode, self.state) if self.state else self.actions(episode)[:, :0]
        return rows.astype(np.float32)

    def targets(
        self, episode: SourceEpisode, cameras: Sequence[str]
    ) -> Float[np.ndarray, "frame view 2"]:
        """NaN where there is no label."""
        if labels.VALID not in self.features:
            return np.full((len(self.actions(episode)), len(cameras), 2), np.nan)
        target, valid = (self.numbers(episode, key) for key in (labels.TARGET, labels.VALID))
        return labels.from_columns(target, valid, self.features[labels.VALID].names, cameras)

    def images(
        self, episode: SourceEpisode, camera: str, frames: Sequence[int]
    ) -> Iterator[UInt8[np.ndarray, "height width 3"]]:
        """The camera's RGB images of these frames, which rise."""
        if camera in episode.clips:
            yield from _decode(episode.clips[camera], frames)
            return
        with _reading(episode.data):
            for stored in self._column(episode, camera).take(list(frames)).to_pylist():
                file = (
                    io.BytesIO(stored["bytes"]) if stored["bytes"] else self.root / stored["path"]
                )
                yield np.asarray(Image.open(file).convert("RGB"))

    def require_outside(self, out: Path) -> None:
        if out.resolve().is_relative_to(self.root.resolve()):
            raise AffordwireError(
                f"{out} is inside {self.root}, which is only read. Choose another --out."
            )

    def require_files(self, episodes: Sequence[SourceEpisode], cameras: Sequence[str]) -> None:
        """Raise, before any work, if a table or a video of these episodes is missing."""
        files = {one.data for one in episodes}
        files |= {one.clips[key].file for one in episodes for key in cameras if key in one.clips}
        if missing := sorted(file for file in files if not file.is_file()):
            raise AffordwireError(
                f"{self.root} lacks {len(missing)} of its {len(files)} tables and videos, such as "
                f"{missing[0].relative_to(self.root)}. {AGAIN}"
            )

    def _column(self, episode: SourceEpisode, key: str) -> pa.ChunkedArray:
        own = [("episode_index", "==", episode.index)] if self._shares_files else None
        if not len(column := pq.read_table(episode.data, columns=[key], filters=own)[key]):
            raise ValueError(f"it has no rows of episode {episode.index}")
        return column

    def _first_of(self, *keys: str) -> str:
        return next((key for key in keys if key in self.features), "")

    @property
    def _shares_files(self) -> bool:
        return self.info["codebase_version"] == "v3.0"

    def _rows(self) -> list[dict[str, Any]]:
        if not self._shares_files:
            lines = (self.root / "meta/episodes.jsonl").read_bytes().splitlines()
            return [json.loads(line) for line in lines if line.strip()]
        rows = []
        for file in self.root.glob("meta/episodes/*/[!.]*.parquet"):
            columns = [name for name in pq.read_schema(file).names if not name.startswith("stats/")]
            rows += pq.read_table(file, columns=columns).to_pylist()
        return rows

    def _episode(self, row: dict[str, Any]) -> SourceEpisode:
        index = row["episode_index"]
        chunk = index // self.info.get("chunks_size", 1000)

        def path(template: str, prefix: str, **more: str) -> Path:
            places = {"episode_index": index, "episode_chunk": chunk, "chunk_index": chunk}
            if self._shares_files:
                places = {key: row[f"{prefix}/{key}"] for key in ("chunk_index", "file_index")}
            relative = Path(self.info[template].format(**places, **more))
            if relative.is_absolute() or ".." in relative.parts:
                raise ValueError(f"{template} leads out of the dataset")
            return self.root / relative

        clips = {
            key: Clip(
                path("video_path", f"videos/{key}", video_key=key),
                row.get(f"videos/{key}/from_timestamp", 0),
            )
            for key in self.cameras
            if self.features[key].dtype == "video"
        }
        tasks = row["tasks"]
        instruction = tasks if isinstance(tasks, str) else tasks[0]
        return SourceEpisode(index, str(instruction), path("data_path", "data"), clips)


def _is_rgb(feature: Feature) -> bool:
    return feature.dtype in ("video", "image") and 3 in (feature.shape[0], feature.shape[-1])


def _decode(clip: Clip, frames: Sequence[int]) -> Iterator[np.ndarray]:
    """Frame n is the video's n-th. The `timestamp` column of a real robot drifts away from that."""
    from lerobot.datasets.video_utils import decode_video_frames, get_video_info

    with _reading(clip.file):
        rate = get_video_info(clip.file)["video.fps"]
        for first in range(0, len(frames), DECODED_AT_ONCE):
            times = [clip.start + frame / rate for frame in frames[first:][:DECODED_AT_ONCE]]
            block = decode_video_frames(clip.file, times, 0.4 / rate, "pyav", return_uint8=True)
            yield from block.permute(0, 2, 3, 1).numpy()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (AffordwireError, ImportError, MemoryError):
        raise
    except Exception as error:  # Arrow, FFmpeg and LeRobot each have their own.
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.160}"
        raise AffordwireError(f"{path} cannot be read ({cause}). {AGAIN}") from error
