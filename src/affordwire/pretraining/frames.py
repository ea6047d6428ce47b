"""Rendering posed scenes with their labels, into one file for each task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Shaped
from tqdm import tqdm

from affordwire.conventions import VIEWS, Rendering
from affordwire.files import atomic
from affordwire.pretraining.settings import PretrainSettings
from affordwire.pretraining.staging import Stage
from affordwire.pretraining.wording import centre, new_caption, own_caption, things
from affordwire.sim.cameras import Cameras
from affordwire.sim.episode import Episode, Task
from affordwire.sim.problem import read_problem
from affordwire.sim.robot import GRIP_SITE
from affordwire.sim.scene import Scene
from affordwire.sim.world import World
from affordwire.workers import spread

FIRST_SCENE = 2_000_000
"""Pretraining takes fresh scenes from this trial on, which neither `eval` nor `demos` meets."""
FRAMES_PER_SCENE = 120
HELD_OUT = 0.02
"""The share of each task's frames that is kept to measure the backbone. They have exact pixels."""
CAPTIONS, CAPTION_CHARACTERS = 2, 300
PROGRESS_SECONDS = 5

Frames = Shaped[np.ndarray, " frame"]


@dataclass(frozen=True)
class Job:
    task: Task
    count: int
    path: Path

    @property
    def held_out(self) -> int:
        """The file begins with this many frames that are not trained on."""
        return 1 + int(HELD_OUT * self.count)


class FrameMaker:
    """Makes the frames of one task after another. They follow from the task and the settings."""

    def __init__(self, tasks: Sequence[Task], settings: PretrainSettings) -> None:
        problems = [read_problem(task.bddl) for task in tasks]
        instances = [problem.objects + problem.fixtures for problem in problems]
        self.kinds = sorted({str(kind) for each in instances for _, kind in each})
        self._settings = settings
        self._world: World | None = None
        self._drawing: tuple[Scene, Cameras, Cameras] | None = None
        self._dtype = frame_dtype(settings, max(map(len, instances)))

    def __call__(self, job: Job) -> int:
        size, seed = self._settings.image_size, self._settings.seed
        world = self._world = self._world or World(job.task, Rendering(size))
        frames = np.zeros(job.held_out + job.count, self._dtype)
        for scene, first in enumerate(range(0, len(frames), FRAMES_PER_SCENE)):
            world.start(Episode(job.task, FIRST_SCENE + scene, seed, fresh_scene=True))
            random = np.random.default_rng([seed, scene, *job.task.name.encode()])
            stage, (seen, exact, draft) = Stage(world.environment, random), self._cameras(world)
            for number in range(first, min(first + FRAMES_PER_SCENE, len(frames))):
                stage.pose()
                seen.pose(world.data.qpos)
                frames["images"][number] = (exact if number < job.held_out else draft).render(seen)
                self._label(frames[number], world, seen, random)
        with atomic(job.path) as scratch:
            np.save(scratch, frames)
        return job.count

    def _cameras(self, world: World) -> tuple[Scene, Cameras, Cameras]:
        """Tasks of one scene share its exact and its draft cameras."""
        model, size = world.model, self._settings.image_size
        if self._drawing is None or self._drawing[0].model is not model:
            exact, draft = (Cameras(model, Rendering(size, draft)) for draft in (False, True))
            self._drawing = Scene(model), exact, draft
        return self._drawing

    def _label(
        self, frame: np.void, world: World, seen: Scene, random: np.random.Generator
    ) -> None:
        environment, hand = world.environment, world.data.site(GRIP_SITE).xpos
        for field in "places", "named_places", "named_offsets":
            frame[field] = np.nan
        frame["kinds"] = -1
        for row, (name, kind) in enumerate(things(environment).items()):
            frame["kinds"][row] = self.kinds.index(kind)
            frame["places"][row] = seen.project(centre(environment, name))
        own = own_caption(environment)
        for row, caption in enumerate([own, new_caption(environment, random) or own]):
            frame["captions"][row] = caption.text
            for query, point in enumerate(caption.points[: self._settings.nano.object_queries]):
                frame["named_places"][row, query] = seen.project(point)
                frame["named_offsets"][row, query] = point - hand


def frame_dtype(settings: PretrainSettings, most_things: int) -> np.dtype:
    """Places are (u, v) in each view, offsets are metres from the hand, and NaN is nothing."""
    views, size, queries = len(VIEWS), settings.image_size, settings.nano.object_queries
    return np.dtype(
        [
            ("images", "u1", (views, size, size, 3)),
            ("kinds", "<i8", (most_things,)),
            ("places", "<f4", (most_things, views, 2)),
            ("captions", f"<U{CAPTION_CHARACTERS}", (CAPTIONS,)),
            ("named_places", "<f4", (CAPTIONS, queries, views, 2)),
            ("named_offsets", "<f4", (CAPTIONS, queries, 3)),
        ]
    )


def make_frames(
    maker: FrameMaker, tasks: Sequence[Task], total: int, folder: Path, workers: int | None
) -> tuple[list[Frames], list[Frames]]:
    """Each task's frames for training, and those held out. Files that exist are kept."""
    sizes = Counter(task.suite for task in tasks)
    jobs = [
        Job(task, -(-total // (len(sizes) * sizes[task.suite])), folder / f"{number}.npy")
        for number, task in enumerate(tasks)
    ]
    missing = [job for job in jobs if not job.path.exists()]
    count = sum(job.count for job in missing)
    with tqdm(desc="frames", total=count, disable=not count, mininterval=PROGRESS_SECONDS) as bar:
        for made in spread(maker, missing, workers):
            bar.update(made)
    files = [np.split(np.load(job.path, mmap_mode="r"), [job.held_out]) for job in jobs]
    return [training for _, training in files], [held_out for held_out, _ in files]
