"""Simulator processes that feed one policy."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from affordwire.evaluation.plan import Episode, Job
from affordwire.evaluation.records import Outcome
from affordwire.interface import Observation, Prediction
from affordwire.sim.episode import Task
from affordwire.workers import Worker, WorkerDied, ready

Act = Callable[[Sequence[Observation], bool], Iterable[Prediction]]


class Backlog:
    """The episodes that have not begun. Building a scene is slow, so workers stay with a task."""

    def __init__(self, episodes: Iterable[Episode]) -> None:
        self._waiting: dict[Task, deque[Episode]] = {}
        for episode in episodes:
            self._waiting.setdefault(episode.task, deque()).append(episode)

    def take(self, last: Task | None, others: Sequence[Task]) -> Episode | None:
        """The next episode for a worker that has `last` built, while the rest are at `others`."""
        if last and self._waiting[last]:
            return self._waiting[last].popleft()
        crowd = Counter(others)
        # Joining a task pays only if its workers would not have begun all of it in the meantime.
        worthwhile = [task for task, left in self._waiting.items() if len(left) > crowd[task]]
        if not worthwhile:
            return None
        longest = max(
            worthwhile,
            key=lambda task: (-crowd[task], len(self._waiting[task]) * task.max_steps),
        )
        return self._waiting[longest].popleft()


class Pool:
    """Starts its workers at once, so that they import the simulator while the policy loads."""

    def __init__(self, size: int) -> None:
        self._workers = [Worker(_simulator) for _ in range(size)]
        self._jobs: dict[Worker, Job] = {}
        self._retried: set[Episode] = set()

    def run(
        self, episodes: Iterable[Episode], describe: Callable[[Episode], Job], act: Act
    ) -> Iterator[Outcome]:
        """Yield each outcome. All observations that are ready together go to `act` together."""
        backlog = Backlog(episodes)

        def assign(worker: Worker, last: Task | None) -> None:
            others = [job.episode.task for job in self._jobs.values()]
            if episode := backlog.take(last, others):
                self._begin(worker, describe(episode))

        for worker in self._workers:
            assign(worker, None)
        while self._jobs:
            asking: dict[Worker, Observation] = {}
            for worker in ready(self._jobs):
                answer = self._receive(worker)
                if isinstance(answer, Observation):
                    asking[worker] = answer
                elif answer is not None:
                    yield answer
                    assign(worker, self._jobs.pop(worker).episode.task)
            if asking:
                filming = any(self._jobs[worker].film for worker in asking)
                predictions = act(list(asking.values()), filming)
                for worker, prediction in zip(asking, predictions, strict=True):
                    worker.send(prediction)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _begin(self, worker: Worker, job: Job) -> None:
        self._jobs[worker] = job
        worker.send(job)

    def _receive(self, worker: Worker) -> Observation | Outcome | None:
        """The worker's answer. If it died, another begins its episode again, but only once."""
        try:
            return worker.receive()
        except WorkerDied as error:
            job = self._jobs.pop(worker)
            if job.episode in self._retried:
                raise WorkerDied(f"on both tries at {job.episode}, {error}") from None
            self._retried.add(job.episode)
            self._workers.append(Worker(_simulator))
            self._begin(self._workers[-1], job)
            return None


def _simulator() -> Callable[[Any], Any]:
    from affordwire.evaluation.rollout import Simulator  # The parent has no use for MuJoCo.

    return Simulator()
