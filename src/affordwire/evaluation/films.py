"""Choosing the episodes to film, so that each task has its quota of successes and of failures."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from affordwire.evaluation.plan import Episode
from affordwire.evaluation.records import Outcome


class Films:
    def __init__(self, folder: Path, quota: int, finished: Sequence[Outcome]) -> None:
        self._folder, self._quota = folder, quota
        self._made: Counter[tuple[str, int, bool]] = Counter()
        unfilmed = []
        for outcome in finished:
            if outcome.video(folder).exists():
                self._made[_kind(outcome)] += 1
            else:
                unfilmed.append(outcome)
        self.retakes: dict[tuple[str, int, int], bool] = {}
        """Finished episodes that run again only to be filmed, each with its recorded success."""
        for outcome in unfilmed:
            if self._made[_kind(outcome)] < quota:
                self._made[_kind(outcome)] += 1
                self.retakes[outcome.key] = outcome.success

    def wanted(self, episode: Episode) -> frozenset[bool]:
        """The values of `success` for which the episode should be filmed."""
        if episode.key in self.retakes:
            return frozenset([self.retakes[episode.key]])
        task = episode.task.suite, episode.task.index
        return frozenset(end for end in (True, False) if self._made[*task, end] < self._quota)

    def note(self, outcome: Outcome) -> None:
        """Count a new episode's video, or drop it if another worker's filled the quota first."""
        video = outcome.video(self._folder)
        if self._made[_kind(outcome)] < self._quota:
            self._made[_kind(outcome)] += video.exists()
        else:
            video.unlink(missing_ok=True)
            video.with_suffix(".jpg").unlink(missing_ok=True)


def _kind(outcome: Outcome) -> tuple[str, int, bool]:
    return outcome.suite, outcome.task_index, outcome.success
