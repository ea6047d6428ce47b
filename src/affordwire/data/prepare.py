"""Turning demos into a dataset: restore each state, render it, and attach its labels."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from affordwire.data import dataset
from affordwire.data.dataset import Dataset, DatasetSettings, EpisodeInfo
from affordwire.data.demos import DemoFile, fingerprints, list_demos, noops, read_demo
from affordwire.data.episodes import table_file
from affordwire.data.targets import find_targets
from affordwire.errors import AffordwireError
from affordwire.files import claim
from affordwire.sim.cameras import Cameras
from affordwire.sim.environment import Environment
from affordwire.sim.episode import Task
from affordwire.sim.installation import simulator_versions
from affordwire.sim.oracle import oracle_point
from affordwire.sim.scene import Scene
from affordwire.workers import shard, spread

Episode = tuple[DemoFile, EpisodeInfo]


def prepare(
    demos: Sequence[Path], out: Path, settings: DatasetSettings, workers: int | None = None
) -> Dataset:
    """Make the dataset, or finish it. Under torchrun the ranks share the work and the folder."""
    episodes = _choose(list_demos(demos), settings.per_task)
    if not episodes:
        raise AffordwireError("the arm moves in none of these demos. Give others.")
    infos = [info for _, info in episodes]
    digest = hashlib.sha256(" ".join(sorted(info.key for info in infos)).encode()).hexdigest()
    simulator = simulator_versions()
    plan = {
        "settings": asdict(settings),
        "demos": f"{len(infos)}:{digest[:16]}",
        "simulator": simulator,
    }
    claim(out / "prepare.json", plan)
    if (out / "dataset.json").exists():
        return Dataset(out)

    # A rank does its own share, then works backwards through what the others have not yet done.
    share = shard(range(len(episodes)))
    first = min(share, default=0)
    order = [*share, *(first - back for back in range(1, len(episodes) - len(share) + 1))]
    waiting = (episodes[i] for i in order if not table_file(out, infos[i].key).exists())
    done = sum(table_file(out, infos[i].key).exists() for i in share)
    with closing(_Writer(out, settings)) as writer:
        written = spread(writer, waiting, workers)
        for _ in tqdm(written, "prepare", len(share), initial=done, unit="demo", disable=None):
            pass
    return dataset.finish(out, settings, infos, simulator)


def count_without_contact(prepared: Dataset) -> int:
    """How many episodes have no target in any frame."""
    labelled = np.isfinite(prepared.frames["targets"]).any(axis=(1, 2))
    return len(prepared.episodes) - len(np.unique(prepared.frames["episode"][labelled]))


def _choose(files: list[DemoFile], per_task: int | None) -> list[Episode]:
    """The first `per_task` demos of each task. A copy counts once, and an idle demo not at all."""
    episodes: dict[str, Episode] = {}
    counts = Counter[tuple[str, str]]()
    for file in sorted(files, key=lambda file: (file.task.suite, file.task.index, file.path)):
        task = file.task
        for name, key in fingerprints(file).items():
            if key not in episodes and counts[task.suite, task.name] != per_task:
                counts[task.suite, task.name] += 1
                info = EpisodeInfo(
                    key, task.suite, task.name, task.instruction, str(file.path), name
                )
                episodes[key] = file, info
    return list(episodes.values())


class _Writer:
    """Writes episodes one after another, keeping the cameras and the goal that they share."""

    def __init__(self, out: Path, settings: DatasetSettings) -> None:
        self._out, self._settings = out, settings
        self._drawing: tuple[Scene, Cameras] | None = None
        self._environment: Environment | None = None

    def __call__(self, episode: Episode) -> None:
        file, info = episode
        demo = read_demo(file, info.demo, visuals=True)
        kept = ~noops(demo.actions)
        states, stride = demo.states[kept], self._settings.frame_stride
        cameras = self._cameras(demo.scene)
        dataset.write_episode(
            self._out,
            self._settings,
            info,
            images=map(cameras.render, _posed(demo.scene, states[::stride])),
            actions=demo.actions[kept],
            states=np.array([scene.state() for scene in _posed(demo.scene, states)]),
            targets=find_targets(demo).pixels[kept],
            oracle=self._oracle(file.task, demo.scene, states),
        )

    def close(self) -> None:
        if self._drawing:
            self._drawing[1].close()
            self._drawing = None

    def _cameras(self, scene: Scene) -> Cameras:
        if self._drawing is None or self._drawing[0] is not scene:
            self.close()
            self._drawing = scene, Cameras(scene.model, self._settings.rendering)
        return self._drawing[1]

    def _oracle(self, task: Task, scene: Scene, states: np.ndarray) -> np.ndarray:
        """Its third-person points. NaN unless the task's BDDL is at hand and fits the scene."""
        points = np.full((len(states), 2), np.nan)
        if not task.bddl.is_file():
            return points
        if self._environment is None or self._environment.task != task:
            self._environment = Environment(task, visuals=False)
        if self._environment.fits(scene):
            for point, posed in zip(points, _posed(scene, states), strict=True):
                self._environment.mirror(posed)
                point[:] = posed.project(oracle_point(self._environment))[0]
        return points


def _posed(scene: Scene, states: np.ndarray) -> Iterator[Scene]:
    for state in states:
        scene.restore(state)
        yield scene
