"""The prepared dataset: frames, actions and labels with random access, read with NumPy alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, UInt8

from affordwire.conventions import IMAGE_CONVENTION
from affordwire.data.actions import executed
from affordwire.data.episodes import frame_dtype, read_table, write_episode
from affordwire.data.frames import check_length, frame_file, read_frame
from affordwire.data.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    DatasetSettings,
    EpisodeInfo,
    Manifest,
    array_checksum,
    damaged,
    fingerprint,
    read_manifest,
    reading_arrays,
    write_manifest,
)
from affordwire.embodiment import PANDA, Embodiment
from affordwire.errors import AffordwireError
from affordwire.files import atomic

__all__ = ["Dataset", "DatasetSettings", "EpisodeInfo", "finish", "write_episode"]

Samples = Sequence[int | np.integer] | Int[np.ndarray, " n"]

TABLES = FRAMES, ACTIONS, CHECKSUMS = "frames.npy", "actions.npy", "checksums.npy"


class Dataset:
    """A finished dataset. Sample i is row i of `frames`, with its images and its action chunk.

    Opening it checks the tables and the length of each frame file. Each frame is checked as it
    is read.

    Args:
        root: The folder that `affordwire prepare` wrote.

    Attributes:
        frames: A row for each sample, with its `episode`, `state`, `targets` and `oracle`.
            Points are (u, v) from 0 to 1. An episode without contact has NaN in every view.
        actions: Every step's action as the controller executed it, episode after episode.
        episodes: Each episode's task, instruction and source.
        settings: The size, quality and stride of the frames.
        embodiment: The robot: its cameras, and the layout of its actions and states.
        simulator: The versions of the packages that made the frames.
        renderer: What drew the frames. None if unknown.
        assets: A hash of the meshes and textures that were drawn. None if unknown.
        label_version: The version of the rules that made the targets.
        fingerprint: A hash of the content, by which a training run knows its data.

    Raises:
        AffordwireError: If the dataset is unfinished, damaged or of a later format.
    """

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        manifest = read_manifest(self.root)
        self.settings, self.embodiment = manifest.settings, manifest.embodiment
        self.episodes, self.label_version = manifest.episodes, manifest.label_version
        self.simulator = manifest.simulator
        self.renderer, self.assets = manifest.renderer, manifest.assets
        self.fingerprint = manifest.fingerprint
        self.frames = self._table(FRAMES, manifest)
        self.actions = self._table(ACTIONS, manifest)
        self._checksums: np.ndarray | None = None
        if manifest.format_version == 1:
            self._open_format_1(manifest)
        else:
            self._checksums = self._table(CHECKSUMS, manifest)
        self._files = [frame_file(self.root, episode.key) for episode in self.episodes]
        lengths = np.bincount(self.frames["episode"], self.frames["sizes"].sum(axis=1))
        for file, length in zip(self._files, lengths, strict=True):
            check_length(file, int(length))

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def has_labels(self) -> bool:
        return bool(np.isfinite(self.frames["targets"]).any())

    def images(self, samples: Samples) -> UInt8[np.ndarray, "n view size size 3"]:
        """The samples' RGB views, in the order of the embodiment's cameras.

        Raises:
            AffordwireError: If one of these frames is damaged.
        """
        size, views = self.settings.rendering.size, len(self.embodiment.cameras)
        images = np.empty((len(samples), views, size, size, 3), np.uint8)
        places = self.frames[["episode", "offset", "sizes"]][np.asarray(samples, int)].tolist()
        for row, (episode, offset, sizes) in enumerate(places):
            checksum = None if self._checksums is None else self._checksums.item(samples[row])
            frame = read_frame(self._files[episode], offset, sizes, checksum, self.settings)
            np.stack(frame, out=images[row])
        return images

    def chunks(self, samples: Samples, length: int) -> Float[np.ndarray, "n chunk action"]:
        """The `length` actions that follow each sample. Past an episode's end, its last repeats."""
        rows = self.frames[np.asarray(samples, int)]
        steps = rows["step"][:, None] + np.arange(length)
        return self.actions[np.minimum(steps, rows["last_step"][:, None])]

    def _table(self, name: str, manifest: Manifest) -> np.ndarray:
        path = self.root / name
        with reading_arrays(path):
            table = np.asarray(np.lib.format.open_memmap(path, "r"))
        if manifest.format_version > 1 and array_checksum(table) != manifest.tables.get(name):
            raise damaged(path, "it does not match its checksum")
        return table

    def _open_format_1(self, manifest: Manifest) -> None:
        """Format 1 has its fingerprint for a checksum, and holds the actions as recorded."""
        intact = fingerprint(manifest, self.frames, self.actions) == manifest.fingerprint
        if not intact or self.frames.dtype != frame_dtype(PANDA):
            raise damaged(self.root, f"{MANIFEST}, {FRAMES} and {ACTIONS} do not agree")
        actions = executed(self.actions, PANDA)
        if not np.array_equal(actions, self.actions):
            self.actions = actions
            self.fingerprint = fingerprint(manifest, self.frames, actions)


def finish(
    root: Path,
    settings: DatasetSettings,
    episodes: Sequence[EpisodeInfo],
    simulator: dict[str, str],
    embodiment: Embodiment = PANDA,
) -> Dataset:
    """Index the written episodes in the order given, which makes the folder a dataset.

    Args:
        root: The folder that `write_episode` wrote to.
        settings: The settings that the episodes were written with.
        episodes: The episodes to include. Others in the folder are kept, and left out.
        simulator: Package versions to record.
        embodiment: The robot that the episodes were written with.

    Raises:
        AffordwireError: If an episode is missing or damaged, or they were not all made alike.
    """
    tables = [read_table(root, settings, episode.key) for episode in episodes]
    origins = {replace(table.origin, goal=None) for table in tables}
    layouts = {(table.frames.dtype, table.actions.shape[1]) for table in tables}
    if len(origins) != 1 or layouts != {(frame_dtype(embodiment), len(embodiment.actions))}:
        raise AffordwireError(
            f"A dataset needs episodes of one renderer, one version of the labels and the robot "
            f"{embodiment.name}. Those in {root} are not: prepare it again."
        )
    start = 0
    for number, table in enumerate(tables):
        table.frames["episode"] = number
        table.frames["step"] += start
        table.frames["last_step"] += start
        start += len(table.actions)
    index = {
        FRAMES: np.concatenate([table.frames for table in tables]),
        ACTIONS: np.concatenate([table.actions for table in tables]),
        CHECKSUMS: np.concatenate([table.checksums for table in tables]),
    }
    (origin,) = origins
    manifest = Manifest(
        FORMAT_VERSION,
        IMAGE_CONVENTION,
        settings,
        embodiment,
        simulator,
        origin.renderer,
        origin.assets,
        origin.label_version,
        fingerprint="",
        tables={name: array_checksum(rows) for name, rows in index.items()},
        episodes=list(episodes),
    )
    manifest = replace(manifest, fingerprint=fingerprint(manifest, index[FRAMES], index[ACTIONS]))
    return _write_index(root, manifest, index)


def _write_index(root: Path, manifest: Manifest, index: dict[str, np.ndarray]) -> Dataset:
    with suppress(AffordwireError):
        if read_manifest(root) == manifest:
            return Dataset(root)
    for name, rows in index.items():
        with atomic(root / name) as scratch:
            np.save(scratch, rows)
    write_manifest(root, manifest)
    return Dataset(root)
