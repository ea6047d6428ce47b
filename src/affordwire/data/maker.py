"""Making one episode from its demo: restore each state, render it, and attach its labels."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8

from affordwire.data.demos import Demo, read_demo
from affordwire.data.episodes import Annotations, EpisodeTable, Origin, make_rows, write_table
from affordwire.data.frames import frame_file, write_frames
from affordwire.data.manifest import DatasetSettings
from affordwire.data.selection import Selected
from affordwire.data.targets import find_targets
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError
from affordwire.sim.cameras import Cameras
from affordwire.sim.environment import Environment
from affordwire.sim.episode import Task
from affordwire.sim.oracle import CONTACT_ORACLE, oracle_point
from affordwire.sim.scene import Scene

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    episode: Selected
    origin: Origin
    """What the episode is to record of its making."""
    table: EpisodeTable | None = None
    """Its present table, if its frames are whole and only its labels are to be made again."""


class EpisodeMaker:
    """Makes episodes one after another, keeping the cameras and the goal that they share."""

    def __init__(self, root: Path, settings: DatasetSettings) -> None:
        self._root, self._settings = root, settings
        self._drawing: tuple[Scene, Cameras] | None = None
        self._task: Task | None = None
        self._environment: Environment | None = None

    def __call__(self, job: Job) -> tuple[Selected, str | None]:
        """Do the job. Returns its episode and, if the demo is at fault, the cause."""
        try:
            self._make(job)
        except AffordwireError as error:
            return job.episode, str(error)
        return job.episode, None

    def render(self, scene: Scene, state: np.ndarray) -> UInt8[np.ndarray, "view size size 3"]:
        if self._drawing is None or self._drawing[0] is not scene:
            self.close()
            self._drawing = scene, Cameras(scene.model, self._settings.rendering)
        scene.restore(state)
        return self._drawing[1].render(scene)

    def close(self) -> None:
        if self._drawing:
            self._drawing[1].close()
            self._drawing = None

    def _make(self, job: Job) -> None:
        file, key, old = job.episode.file, job.episode.info.key, job.table
        demo = read_demo(file, job.episode.info.demo, visuals=old is None)
        steps = demo.kept[:: self._settings.frame_stride]
        known = self._annotate(file.task, demo, steps)
        if old is None:
            images = (self._frame(demo, state) for state in demo.states[steps])
            sizes, checksums = write_frames(frame_file(self._root, key), images, self._settings)
        else:
            sizes, checksums = old.frames["sizes"], old.checksums
            goals = {old.origin.goal, job.origin.goal} - {None}
            same_oracle = old.origin.label_version >= CONTACT_ORACLE
            if np.isnan(known.oracle).all() and len(goals) < 2 and same_oracle:
                # The goal has not changed, but its file or its modules are not at hand this time.
                known = replace(known, oracle=old.frames["oracle"])
        rows = make_rows(known, sizes, self._settings, PANDA)
        write_table(self._root, self._settings, key, EpisodeTable(*rows, checksums, job.origin))

    def _frame(self, demo: Demo, state: np.ndarray) -> UInt8[np.ndarray, "view size size 3"]:
        images = self.render(demo.scene, state)
        return demo.noise.apply(images, state[0]) if demo.noise else images

    def _annotate(self, task: Task, demo: Demo, steps: np.ndarray) -> Annotations:
        scene, environment = demo.scene, self._goal(task)
        fits = environment is not None and environment.fits(scene)
        states, oracle = [], np.full((len(steps), 2), np.nan)
        for point, state in zip(oracle, demo.states[steps], strict=True):
            scene.restore(state)
            states.append(scene.state())
            if environment and fits:
                point[:] = _oracle(environment, scene)
        targets = find_targets(demo).pixels[steps]
        return Annotations(demo.actions[demo.kept], np.array(states), targets, oracle)

    def _goal(self, task: Task) -> Environment | None:
        """The task in LIBERO. None if its BDDL file is not at hand, or LIBERO cannot build it."""
        if task == self._task:
            return self._environment
        last, self._task, self._environment = self._environment, task, None
        try:
            if task.bddl.is_file():
                reusable = last and last.change_task(task)
                self._environment = last if reusable else Environment(task, visuals=False)
        except AffordwireError as error:
            logger.warning("The demos of %s get no oracle: %s", task.name, error)
        return self._environment


def _oracle(environment: Environment, scene: Scene) -> Float[np.ndarray, "2"]:
    environment.mirror(scene)
    return scene.project(oracle_point(environment))[0]
