"""What the parent tells a worker: which episode to run, and under which rules."""

from dataclasses import dataclass
from pathlib import Path

from affordwire.conventions import Rendering
from affordwire.sim.episode import Task


@dataclass(frozen=True)
class Episode:
    task: Task
    trial: int

    @property
    def key(self) -> tuple[str, int, int]:
        return self.task.suite, self.task.index, self.trial

    def __str__(self) -> str:
        return f"trial {self.trial} of {self.task.suite} task {self.task.index}"


@dataclass(frozen=True)
class Rules:
    """The settings that an episode depends on, with the policy's defaults filled in."""

    seed: int
    fresh_scenes: bool
    rendering: Rendering
    execute: int | None
    """Actions executed from each chunk. None is all of them."""
    oracle: bool = False
    """Whether observations hold the oracle's point."""
    server: str | None = None
    """Where the worker sends its observations. None is to the parent."""
    sent_size: int | None = None
    """Side of the views that a server receives. None is as rendered."""


@dataclass(frozen=True)
class Job:
    episode: Episode
    rules: Rules
    folder: Path
    film: frozenset[bool]
    """The values of `success` for which a video is wanted."""
