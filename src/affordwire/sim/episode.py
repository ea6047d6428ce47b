"""What the simulator is asked to run: a task, and an episode of it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np

    from affordwire.sim.environment import Environment


@dataclass(frozen=True)
class Room:
    """One of LIBERO's rooms with another scene file, floor or wall."""

    problem: str
    """LIBERO's class for it, in place of the one that the BDDL file names."""
    scene: Path
    floor: str
    """The name of an image beside the scene's own, like the next."""
    wall: str


@dataclass(frozen=True)
class Task:
    suite: str
    index: int
    """Its place in the suite."""
    name: str
    instruction: str
    bddl: Path
    max_steps: int
    """Control steps after which an episode has failed."""
    init_states: Path | None = None
    """The file of the states that its trials start from."""
    stock: bool = False
    """Whether it is one of LIBERO's own tasks."""
    modules: tuple[str, ...] = ()
    """Python modules or files that register the user's own object classes with LIBERO."""
    published: bool = False
    """Whether it is of another benchmark, whose init states are taken as they are."""
    axis: str | None = None
    """What LIBERO-plus changes in it. The fields below are that benchmark's too."""
    level: int | None = None
    """Its difficulty, from 1 to 5."""
    variations: tuple[Variation, ...] = ()
    """Changes to each of its episodes, made before the episode's own."""
    reset_pose: tuple[float, ...] | None = None
    """The arm's joints at the reset. The init state moves them, but the controller remembers."""
    room: Room | None = None
    models: tuple[tuple[str, Path], ...] = ()
    """The name and the MJCF file of each type of object that stock lacks."""
    missing: Path | None = None
    """An asset that it needs, and that is not there."""


class Variation(Protocol):
    """A seeded change to an episode's scene. Each is a frozen dataclass in `suites/variations`."""

    @property
    def name(self) -> str: ...

    @property
    def level(self) -> int: ...

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        """Change the scene, which holds the episode's start and has not yet settled."""


@dataclass(frozen=True)
class Episode:
    """All that decides a scene. The step limit is the task's."""

    task: Task
    trial: int
    seed: int = 7
    fresh_scene: bool = False
    """Sample a new scene, in place of the task's init state number `trial`."""
    variations: tuple[Variation, ...] = ()
    reseeded_after: int | None = None
    """If set, stock is seeded just before this episode's reset, as LeRobot does, and has made this
    many resets before. Otherwise it is seeded once, before trial 0."""

    @property
    def key(self) -> tuple[str, int, int]:
        return self.task.suite, self.task.index, self.trial

    def __str__(self) -> str:
        return f"trial {self.trial} of {self.task.suite} task {self.task.index}"
