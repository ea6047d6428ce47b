"""The prepared dataset: frames, actions and labels with random access, read with NumPy alone."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import simplejpeg
from jaxtyping import Float, Int, UInt8

from affordwire.conventions import ACTION_DIM, IMAGE_CONVENTION, STATE_DIM, VIEWS, Rendering
from affordwire.embodiment import PANDA, Embodiment
from affordwire.errors import AffordwireError
from affordwire.files import atomic, read_json, write_json

FORMAT_VERSION = 1

# One row of the index for each stored frame. `step` and `last_step` are rows of the action table;
# `offset` and `sizes` locate the views' bytes in the episode's frame file.
FRAME = np.dtype(
    [
        ("episode", "<i4"),
        ("step", "<i8"),
        ("last_step", "<i8"),
        ("offset", "<i8"),
        ("sizes", "<i4", len(VIEWS)),
        ("state", "<f4", STATE_DIM),
        ("targets", "<f4", (len(VIEWS), 2)),
        ("oracle", "<f4", 2),
    ]
)


@dataclass(frozen=True)
class DatasetSettings:
    """How demonstrations become a training set."""

    rendering: Rendering
    jpeg_quality: int | None
    """JPEG quality of the stored frames, from 1 to 100. None stores them losslessly."""
    frame_stride: int = 1
    """Render and train on every n-th frame. Action chunks still hold every step."""
    per_task: int | None = None
    """Use only the first n demos of each task."""


@dataclass(frozen=True)
class EpisodeInfo:
    """Where an episode came from. `key` names its files."""

    key: str
    suite: str
    task: str
    instruction: str
    source: str
    demo: str


class Dataset:
    """A finished dataset. Sample i is row i of `frames`, with its images and its action chunk."""

    def __init__(self, root: Path) -> None:
        self.root = root = Path(root)
        if not (root / "dataset.json").is_file():
            raise AffordwireError(
                f"{root} is not a finished dataset: it has no dataset.json. "
                "Run `affordwire prepare` with this --out; it resumes where it stopped."
            )
        record = read_json(root / "dataset.json")
        if record["format_version"] > FORMAT_VERSION:
            raise AffordwireError(
                f"{root} has dataset format {record['format_version']}, and this affordwire reads "
                f"up to {FORMAT_VERSION}. Upgrade affordwire, or prepare the dataset again."
            )
        settings = record["settings"]
        self.settings = DatasetSettings(
            **settings | {"rendering": Rendering(**settings["rendering"])}
        )
        self.episodes = [EpisodeInfo(**episode) for episode in record["episodes"]]
        self.embodiment: Embodiment = PANDA
        self.simulator: dict[str, str] = record["simulator"]
        self.fingerprint: str = record["fingerprint"]
        self.frames = _map(root / "frames.npy")
        self.actions = _map(root / "actions.npy")
        self._files = [_frame_file(root, episode.key) for episode in self.episodes]

    def __len__(self) -> int:
        return len(self.frames)

    def images(self, samples: Sequence[int] | np.ndarray) -> UInt8[np.ndarray, "n view s s 3"]:
        size = self.settings.rendering.size
        images = np.empty((len(samples), len(VIEWS), size, size, 3), np.uint8)
        places = self.frames[["episode", "offset", "sizes"]][samples].tolist()
        for views, (episode, offset, sizes) in zip(images, places, strict=True):
            with self._files[episode].open("rb", buffering=0) as file:
                file.seek(offset)
                for view, length in zip(views, sizes, strict=True):
                    try:
                        view[:] = _decode(file.read(length), self.settings)
                    except ValueError as error:
                        raise AffordwireError(
                            f"{file.name} is damaged ({error}). Prepare the dataset again."
                        ) from error
        return images

    def chunks(self, samples: Int[np.ndarray, " n"], length: int) -> Float[np.ndarray, "n chunk 7"]:
        """The actions that follow each sample. Past the episode's end, its last action repeats."""
        rows = self.frames[samples]
        steps = rows["step"][:, None] + np.arange(length)
        return self.actions[np.minimum(steps, rows["last_step"][:, None])]


def write_episode(
    root: Path,
    settings: DatasetSettings,
    info: EpisodeInfo,
    *,
    images: Iterable[UInt8[np.ndarray, "view size size 3"]],
    actions: Float[np.ndarray, "step 7"],
    states: Float[np.ndarray, "step 8"],
    targets: Float[np.ndarray, "step view 2"],
    oracle: Float[np.ndarray, "step 2"],
) -> None:
    """Store one episode, whole or not at all. `images` yields every `frame_stride`-th step."""
    steps = np.arange(0, len(actions), settings.frame_stride)
    frames = np.zeros(len(steps), FRAME)
    with atomic(_frame_file(root, info.key)) as scratch, scratch.open("wb") as file:
        for sizes, views in zip(frames["sizes"], images, strict=True):
            sizes[:] = [file.write(_encode(view, settings)) for view in views]
    frames["step"], frames["last_step"] = steps, len(actions) - 1
    lengths = frames["sizes"].sum(axis=1)
    frames["offset"] = lengths.cumsum() - lengths
    frames["state"], frames["targets"] = states[steps], targets[steps]
    frames["oracle"] = oracle[steps]
    with atomic(_table_file(root, info.key)) as scratch:
        np.savez(scratch, frames=frames, actions=actions.astype("<f4").reshape(-1, ACTION_DIM))


def has_episode(root: Path, key: str) -> bool:
    return _table_file(root, key).exists()


def finish(
    root: Path,
    settings: DatasetSettings,
    episodes: Sequence[EpisodeInfo],
    simulator: dict[str, str],
) -> Dataset:
    """Index the written episodes in the order given, which makes the folder a dataset."""
    frames, actions, start = [], [], 0
    for number, episode in enumerate(episodes):
        with np.load(_table_file(root, episode.key)) as table:
            frames.append(table["frames"])
            actions.append(table["actions"])
        frames[-1]["episode"] = number
        frames[-1]["step"] += start
        frames[-1]["last_step"] += start
        start += len(actions[-1])
    digest = hashlib.sha256(
        json.dumps([asdict(settings), [episode.instruction for episode in episodes]]).encode()
    )
    for name, rows in ("frames", np.concatenate(frames)), ("actions", np.concatenate(actions)):
        digest.update(rows.tobytes())
        with atomic(root / f"{name}.npy") as scratch:
            np.save(scratch, rows)
    record = {
        "format_version": FORMAT_VERSION,
        "image_convention": IMAGE_CONVENTION,
        "settings": asdict(settings),
        "simulator": simulator,
        "fingerprint": digest.hexdigest()[:16],
        "episodes": [asdict(episode) for episode in episodes],
    }
    write_json(root / "dataset.json", record)
    return Dataset(root)


def _map(path: Path) -> np.ndarray:
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except ValueError as error:
        raise AffordwireError(f"{path} is damaged ({error}). Prepare the dataset again.") from error


def _frame_file(root: Path, key: str) -> Path:
    return root / "episodes" / f"{key}.frames"


def _table_file(root: Path, key: str) -> Path:
    return root / "episodes" / f"{key}.npz"


def _encode(image: np.ndarray, settings: DatasetSettings) -> bytes:
    if settings.jpeg_quality is None:
        return image.tobytes()
    return simplejpeg.encode_jpeg(
        np.ascontiguousarray(image), settings.jpeg_quality, colorsubsampling="444", fastdct=False
    )


def _decode(stored: bytes, settings: DatasetSettings) -> np.ndarray:
    if settings.jpeg_quality is None:
        size = settings.rendering.size
        return np.frombuffer(stored, np.uint8).reshape(size, size, 3)
    return simplejpeg.decode_jpeg(stored)
