"""One episode's table: its rows of the dataset, stored beside its frames.

The table is written after the frames, and so marks the episode as finished.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, Shaped, UInt8, UInt64

from affordwire.data.actions import executed
from affordwire.data.frames import frame_file, take_checksums, write_frames
from affordwire.data.manifest import (
    DatasetSettings,
    EpisodeInfo,
    array_checksum,
    damaged,
    json_checksum,
    reading_arrays,
)
from affordwire.embodiment import PANDA, Embodiment
from affordwire.errors import AffordwireError
from affordwire.files import atomic


@dataclass(frozen=True)
class Origin:
    """What made an episode. None is unknown."""

    renderer: str | None = None
    assets: str | None = None
    label_version: int = 1
    goal: str | None = None
    """A hash of the BDDL file that the oracle followed."""


@dataclass(frozen=True)
class Annotations:
    """An episode's actions, and what is known of each stored frame beside its images."""

    actions: np.ndarray
    states: np.ndarray
    targets: np.ndarray
    oracle: np.ndarray


@dataclass(frozen=True)
class EpisodeTable:
    frames: Shaped[np.ndarray, " frame"]
    actions: Float[np.ndarray, "step action"]
    checksums: UInt64[np.ndarray, " frame"]
    origin: Origin


UNKNOWN = Origin()


def frame_dtype(embodiment: Embodiment) -> np.dtype:
    """The row for one stored frame.

    `step` and `last_step` are rows of the action table. `offset` and `sizes` locate the views'
    bytes in the episode's frame file.
    """
    views = len(embodiment.cameras)
    return np.dtype(
        [
            ("episode", "<i4"),
            ("step", "<i8"),
            ("last_step", "<i8"),
            ("offset", "<i8"),
            ("sizes", "<i4", (views,)),
            ("state", "<f4", (len(embodiment.state),)),
            ("targets", "<f4", (views, 2)),
            ("oracle", "<f4", (2,)),
        ]
    )


def write_episode(
    root: Path,
    settings: DatasetSettings,
    info: EpisodeInfo,
    *,
    images: Iterable[UInt8[np.ndarray, "view size size 3"]],
    actions: Float[np.ndarray, "step action"],
    states: Float[np.ndarray, "step state"],
    targets: Float[np.ndarray, "step view 2"],
    oracle: Float[np.ndarray, "step 2"],
    embodiment: Embodiment = PANDA,
    origin: Origin = UNKNOWN,
) -> None:
    """Store one episode, whole or not at all.

    Args:
        root: The dataset's folder.
        settings: The size, quality and stride of its frames.
        info: The episode's task and source.
        images: The views at every `frame_stride`-th step.
        actions: As recorded. They are stored as the embodiment's controller executes them.
        states: The robot's state before each action.
        targets: The (u, v) of each step's target in each view, from 0 to 1. NaN for none.
        oracle: The same for the oracle's point in the first view.
        embodiment: The robot.
        origin: The renderer and the labelling rules.

    Raises:
        AffordwireError: If the arrays do not fit the embodiment, or each other.
    """
    sizes, checksums = write_frames(frame_file(root, info.key), images, settings)
    stored = (array[:: settings.frame_stride] for array in (states, targets, oracle))
    rows = make_rows(Annotations(actions, *stored), sizes, settings, embodiment)
    write_table(root, settings, info.key, EpisodeTable(*rows, checksums, origin))


def make_rows(
    known: Annotations,
    sizes: Int[np.ndarray, "frame view"],
    settings: DatasetSettings,
    embodiment: Embodiment,
) -> tuple[np.ndarray, np.ndarray]:
    """An episode's rows of the frame table and of the action table."""
    count, views = len(known.actions), len(embodiment.cameras)
    stored = np.arange(0, count, settings.frame_stride)
    for name, array, shape in [
        ("images", sizes, (len(stored), views)),
        ("actions", known.actions, (count, len(embodiment.actions))),
        ("states", known.states, (len(stored), len(embodiment.state))),
        ("targets", known.targets, (len(stored), views, 2)),
        ("oracle points", known.oracle, (len(stored), 2)),
    ]:
        if array.shape != shape:
            raise AffordwireError(
                f"The episode's stored {name} have shape {array.shape}, and {count} steps of "
                f"{embodiment.name} need {shape}."
            )
    lengths = sizes.sum(axis=1)
    frames = np.zeros(len(stored), frame_dtype(embodiment))
    frames["step"], frames["last_step"] = stored, count - 1
    frames["offset"], frames["sizes"] = lengths.cumsum() - lengths, sizes
    frames["state"], frames["targets"] = known.states, known.targets
    frames["oracle"] = known.oracle
    return frames, executed(known.actions, embodiment).astype("<f4")


def table_file(root: Path, key: str) -> Path:
    return root / "episodes" / f"{key}.npz"


def write_table(root: Path, settings: DatasetSettings, key: str, table: EpisodeTable) -> None:
    with atomic(table_file(root, key)) as scratch:
        np.savez(
            scratch,
            frames=table.frames,
            actions=table.actions,
            checksums=table.checksums,
            origin=json.dumps(asdict(table.origin)),
            checksum=_checksum(table, key, settings),
        )


def read_table(root: Path, settings: DatasetSettings, key: str) -> EpisodeTable:
    """An episode's table, checked. One of format 1 gets its checksums from the frames."""
    path = table_file(root, key)
    with reading_arrays(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
        frames, actions = stored["frames"], stored["actions"]
        if stored.keys() == {"frames", "actions"}:
            checksums = take_checksums(frame_file(root, key), frames["sizes"], settings)
            return EpisodeTable(frames, actions, checksums, UNKNOWN)
        origin = Origin(**json.loads(str(stored["origin"])))
        table = EpisodeTable(frames, actions, stored["checksums"], origin)
        if str(stored["checksum"]) != _checksum(table, key, settings):
            raise damaged(path, "it does not match its checksum")
        return table


def _checksum(table: EpisodeTable, key: str, settings: DatasetSettings) -> str:
    """It covers the key and the settings, so that another episode's files are not taken for it."""
    arrays = [array_checksum(array) for array in (table.frames, table.actions, table.checksums)]
    storage = [settings.rendering.size, settings.rendering.draft, settings.jpeg_quality]
    return json_checksum([key, storage, settings.frame_stride, asdict(table.origin), arrays])
