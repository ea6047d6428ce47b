"""The messages between the evaluating process and its workers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from affordwire.evaluation.protocol import Protocol
from affordwire.evaluation.records import Outcome
from affordwire.interface import Policy
from affordwire.sim.episode import Episode


@dataclass(frozen=True)
class Job:
    episode: Episode
    protocol: Protocol
    folder: Path
    remote: Policy | None = None
    """A server's client, which the worker calls itself. Otherwise it asks the parent."""
    videos: frozenset[bool] = frozenset()
    """The values of `success` for which a video is wanted."""
    filmstrips: frozenset[str] = frozenset()
    """The causes of failure for which a filmstrip is wanted."""
    recorded: Outcome | None = None
    """For a replay, the outcome that it must reach to be filmed."""
    label_version: int | None = None
    """The policy's. It is given the oracle that it was trained with."""

    def __post_init__(self) -> None:
        # A worker needs no task's record, and LIBERO-plus has 2 MB of them.
        object.__setattr__(self, "protocol", replace(self.protocol, tasks={}))

    @property
    def wants_heatmaps(self) -> bool:
        return bool(self.videos)

    def wants_pictures_of(self, outcome: Outcome) -> bool:
        if self.recorded and not outcome.ends_like(self.recorded):
            return False
        return outcome.success in self.videos or outcome.failure in self.filmstrips


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    actions: np.ndarray
    """Those that were executed: a row of 7 for each step."""
    renderer: str
