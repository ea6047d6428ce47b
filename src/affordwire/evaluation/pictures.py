"""Choosing the episodes that get a video or a filmstrip, so that each task or axis has some."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from affordwire.evaluation.failures import CAUSES
from affordwire.evaluation.protocol import Protocol
from affordwire.evaluation.records import Outcome
from affordwire.sim.episode import Task


class Quota:
    """`videos` successes and as many failures of each task, and a filmstrip of each cause in it."""

    def __init__(
        self, folder: Path, protocol: Protocol, videos: int, finished: Iterable[Outcome]
    ) -> None:
        self._folder, self._group, self._limit = folder, protocol.group, videos
        self._videos: Counter[tuple[str, bool]] = Counter()
        self._filmstrips: set[tuple[str, str | None]] = set()
        for outcome in finished:
            self._count(outcome)

    def videos(self, task: Task) -> frozenset[bool]:
        """The values of `success` that still lack a video."""
        made = {
            end: self._videos[self._group(task.suite, task.index), end] for end in (True, False)
        }
        return frozenset(end for end, count in made.items() if count < self._limit)

    def filmstrips(self, task: Task) -> frozenset[str]:
        """The causes that still lack a filmstrip."""
        return frozenset(
            c for c in CAUSES if (self._group(task.suite, task.index), c) not in self._filmstrips
        )

    def add(self, outcome: Outcome) -> None:
        """Count a new episode's pictures, or drop them if another worker's came first."""
        if self._videos[self._ending(outcome)] >= self._limit:
            outcome.video(self._folder).unlink(missing_ok=True)
            if outcome.success or self._cause(outcome) in self._filmstrips:
                outcome.filmstrip(self._folder).unlink(missing_ok=True)
        self._count(outcome)

    def unfilmed(self, finished: Iterable[Outcome]) -> list[Outcome]:
        """Those finished episodes whose videos would fill the quota."""
        chosen, made = [], self._videos.copy()
        for outcome in finished:
            kind = self._ending(outcome)
            if made[kind] < self._limit and not outcome.video(self._folder).exists():
                made[kind] += 1
                chosen.append(outcome)
        return chosen

    def _count(self, outcome: Outcome) -> None:
        if outcome.video(self._folder).exists():
            self._videos[self._ending(outcome)] += 1
        if outcome.filmstrip(self._folder).exists():
            self._filmstrips.add(self._cause(outcome))

    def _ending(self, outcome: Outcome) -> tuple[str, bool]:
        return self._group(outcome.suite, outcome.task_index), outcome.success

    def _cause(self, outcome: Outcome) -> tuple[str, str | None]:
        return self._group(outcome.suite, outcome.task_index), outcome.failure
