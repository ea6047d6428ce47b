"""Turning a LeRobot dataset of any robot into a prepared one, keeping what is done."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache, partial
from hashlib import file_digest
from pathlib import Path

import numpy as np
import xxhash
from PIL import Image
from tqdm import tqdm

from affordwire.data.dataset import Dataset, finish
from affordwire.data.episodes import Origin, read_table, write_episode
from affordwire.data.folder import Recipe, claim, read_recipe, require_settings
from affordwire.data.frames import check_frames, frame_file
from affordwire.data.lerobot.robot import choose_cameras, embodiment_of
from affordwire.data.lerobot.source import Source, SourceEpisode
from affordwire.data.manifest import DatasetSettings, EpisodeInfo, json_checksum
from affordwire.embodiment import Embodiment
from affordwire.errors import AffordwireError
from affordwire.files import remove_partials
from affordwire.workers import spread

RENDERER = "the frames of a LeRobot dataset"


def prepare_lerobot(
    root: Path,
    out: Path,
    settings: DatasetSettings,
    workers: int | None = None,
    cameras: Sequence[str] = (),
) -> Dataset:
    """Make `out` the dataset of a LeRobot folder. Frames are stretched to the settings' square.

    Args:
        root: The folder, of version 2.0, 2.1 or 3.0.
        out: The prepared dataset's folder.
        settings: The size, quality and stride of the frames, and how many episodes to use.
        workers: Processes. None chooses by the machine.
        cameras: Which cameras to take, in this order. By default, all.

    Raises:
        AffordwireError: If a file is missing or damaged, or `out` holds other work.
    """
    source, out = Source(Path(root)), Path(out)
    source.require_outside(out)
    keys = choose_cameras(source, cameras)
    episodes = list(_first_of_each_task(source.episodes, settings.per_task))
    source.require_files(episodes, keys)
    if blank := [one.index for one in episodes if not one.instruction.strip()]:
        raise AffordwireError(
            f"episode {blank[0]} of {root} has an empty task, and a policy needs an instruction. "
            "`lerobot-edit-dataset` changes tasks."
        )
    robot = embodiment_of(source, keys)
    if found := read_recipe(out, settings):
        require_settings(out, found, settings)
    simulator = source.notes.get("simulator", {})
    claim(out, Recipe(settings, simulator, RENDERER))
    for folder in out, out / "episodes":
        remove_partials(folder)

    digest = cache(_digest)
    infos = []
    for episode in episodes:
        videos = [clip for key, clip in episode.clips.items() if key in keys]
        content = [digest(episode.data), *([digest(one.file), one.start] for one in videos)]
        key = json_checksum([content, episode.index, keys, asdict(robot)])
        suite, task = source.notes.get("tasks", {}).get(str(episode.index), ("lerobot", None))
        names = task or episode.instruction, episode.instruction, source.root.resolve().name
        infos.append(EpisodeInfo(key, suite, *names, f"episode_{episode.index}"))
    jobs = [
        job for job in zip(episodes, infos, strict=True) if not _is_whole(out, settings, job[1])
    ]
    made = spread(partial(_write, source, keys, robot, out, settings), jobs, workers)
    list(tqdm(made, "prepare", len(jobs), unit="episode", disable=None))
    return finish(out, settings, infos, simulator, robot)


def _first_of_each_task(
    episodes: Sequence[SourceEpisode], count: int | None
) -> Iterator[SourceEpisode]:
    seen = Counter[str]()
    for episode in episodes:
        seen[episode.instruction] += 1
        if count is None or seen[episode.instruction] <= count:
            yield episode


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, xxhash.xxh3_64).hexdigest()


def _is_whole(out: Path, settings: DatasetSettings, info: EpisodeInfo) -> bool:
    try:
        table = read_table(out, settings, info.key)
        check_frames(frame_file(out, info.key), table.frames["sizes"], table.checksums)
    except AffordwireError:
        return False
    return True


def _write(
    source: Source,
    cameras: Sequence[str],
    robot: Embodiment,
    out: Path,
    settings: DatasetSettings,
    job: tuple[SourceEpisode, EpisodeInfo],
) -> None:
    episode, info = job
    actions, side = source.actions(episode), settings.rendering.size
    frames = range(0, len(actions), settings.frame_stride)
    streams = zip(*(source.images(episode, camera, frames) for camera in cameras), strict=True)
    write_episode(
        out,
        settings,
        info,
        images=(np.stack([stretch(view, side) for view in views]) for views in streams),
        actions=actions,
        states=source.states(episode),
        targets=source.targets(episode, cameras),
        oracle=np.full((len(actions), 2), np.nan),
        embodiment=robot,
        origin=Origin(RENDERER, label_version=source.notes.get("label_version", 1)),
    )


def stretch(image: np.ndarray, side: int) -> np.ndarray:
    """The image as a square, with the filter that a policy uses on what it is given."""
    return np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.BICUBIC))
