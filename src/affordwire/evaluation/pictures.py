"""Choosing the episodes that get a video or a filmstrip, so that each task has its quota."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from affordwire.evaluation.failures import CAUSES
from affordwire.evaluation.records import Outcome
from affordwire.sim.episode import Task


class Quota:
    """`videos` successes and as many failures of each task, and a filmstrip of each cause in it."""

    def __init__(self, folder: Path, videos: int, finished: Iterable[Outcome]) -> None:
        self._folder, self._limit = folder, videos
        self._videos: Counter[tuple[str, int, bool]] = Counter()
        self._filmstrips: set[tuple[str, int, str | None]] = set()
        for outcome in finished:
            self._count(outcome)

    def videos(self, task: Task) -> frozenset[bool]:
        """The values of `success` that still lack a video."""
        made = {end: self._videos[task.suite, task.index, end] for end in (True, False)}
        return frozenset(end for end, count in made.items() if count < self._limit)

    def filmstrips(self, task: Task) -> frozenset[str]:
        """The causes that still lack a filmstrip."""
        return frozenset(c for c in CAUSES if (task.suite, task.index, c) not in self._filmstrips)

    def add(self, outcome: Outcome) -> None:
        """Count a new episode's pictures, or drop them if another worker's came first."""
        if self._videos[outcome.suite, outcome.task_index, outcome.success] >= self._limit:
            outcome.video(self._folder).unlink(missing_ok=True)
            if outcome.success or _cause(outcome) in self._filmstrips:
                outcome.filmstrip(self._folder).unlink(missing_ok=True)
        self._count(outcome)

    def unfilmed(self, finished: Iterable[Outcome]) -> list[Outcome]:
        """Those finished episodes whose videos would fill the quota."""
        chosen, made = [], self._videos.copy()
        for outcome in finished:
            kind = outcome.suite, outcome.task_index, outcome.success
            if made[kind] < self._limit and not outcome.video(self._folder).exists():
                made[kind] += 1
                chosen.append(outcome)
        return chosen

    def _count(self, outcome: Outcome) -> None:
        if outcome.video(self._folder).exists():
            self._videos[outcome.suite, outcome.task_index, outcome.success] += 1
        if outcome.filmstrip(self._folder).exists():
            self._filmstrips.add(_cause(outcome))


def _cause(outcome: Outcome) -> tuple[str, int, str | None]:
    return outcome.suite, outcome.task_index, outcome.failure
