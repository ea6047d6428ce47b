"""Choosing a dataset's episodes among the demos, and naming their files."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from affordwire.data.actions import noops
from affordwire.data.attributes import text
from affordwire.data.controller import require_controller, require_followed
from affordwire.data.demos import DemoFile, Recording, read_recording, restore_demo
from affordwire.data.episodes import table_file
from affordwire.data.identify import require_objects
from affordwire.data.manifest import EpisodeInfo
from affordwire.data.problems import Problems
from affordwire.data.sources import blaming, open_demos, shareable
from affordwire.sim.episode import Task
from affordwire.sim.recorded import require_assets


@dataclass(frozen=True)
class Selected:
    """A demo that becomes an episode."""

    file: DemoFile
    info: EpisodeInfo
    actions: Float[np.ndarray, "step 7"]
    """As the dataset stores them: executed, without the no-ops, in single precision."""


def select(
    files: list[DemoFile], per_task: int | None, root: Path, problems: Problems
) -> list[Selected]:
    """The first `per_task` demos of each task. A copy counts once, and an idle demo not at all."""
    selected: dict[tuple[str, str, str], Selected] = {}
    keys = set[str]()
    counts = Counter[tuple[str, str, str]]()
    for file in sorted(files, key=lambda file: (file.task.suite, file.task.index, file.path)):
        task = file.task
        of_task = task.suite, task.name, task.instruction
        source = shareable(file.path) or Path(file.path.parent.name, file.path.name)
        for name in file.names:
            if counts[of_task] == per_task:
                break
            with problems.catch(file.path, name):
                recording = read_recording(file, name)
                actions = recording.executed[~noops(recording.executed)].astype("<f4")
                content = recording.content(file)
                identity = content, task.name, task.instruction
                if identity in selected or not len(actions):
                    continue
                key = _key_with_task(recording, task)
                if content not in keys and not table_file(root, key).exists():
                    key = content
                info = EpisodeInfo(
                    key,
                    task.suite,
                    task.name,
                    recording.instruction or task.instruction,
                    source.as_posix(),
                    name,
                )
                selected[identity] = Selected(file, info, actions)
                keys.add(key)
                counts[of_task] += 1
    return list(selected.values())


def check_trainable(episodes: list[Selected], problems: Problems) -> None:
    """Note the demos that cannot be drawn, or whose actions are not those of LIBERO's robot."""
    for path, episode in {episode.file.path: episode for episode in episodes}.items():
        with problems.catch(path), open_demos(path) as data:
            require_controller(data.attrs)
            if episode.file.task.stock and "bddl_file_name" not in data.attrs:
                xml = text(data[episode.info.demo].attrs, "model_file")
                require_objects(xml, episode.file.task)
    for episode in episodes:
        file, name = episode.file, episode.info.demo
        with problems.catch(file.path, name):
            recording = read_recording(file, name)
            demo = restore_demo(file, name, recording, visuals=False)
            with blaming(file.path):
                require_assets(recording.xml, file.path.parent)
                require_followed(demo, name)


def _key_with_task(recording: Recording, task: Task) -> str:
    """The key of an episode of format 1, and of a demo that is used for a second task.

    All others are known by their content alone, so that a corrected instruction keeps its frames.
    """
    words = "\n".join([task.name, task.instruction, recording.xml])
    digest = hashlib.sha256(words.encode(errors="replace"))
    digest.update(recording.states.data)
    digest.update(recording.actions.data)
    return digest.hexdigest()[:20]
