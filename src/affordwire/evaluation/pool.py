"""Simulator processes that feed one policy."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from affordwire.evaluation.job import Job, Result
from affordwire.evaluation.records import episode_name
from affordwire.interface import Observation, Policy
from affordwire.sim.episode import Episode, Task
from affordwire.workers import Worker, WorkerDied, close_all, ready

Assign = Callable[[Episode], Job | None]
"""An episode's job, or None if the episode is no longer this process's to run."""


class Backlog:
    """The episodes that have not begun. Building a scene is slow, so workers stay with one."""

    def __init__(self, episodes: Iterable[Episode]) -> None:
        self._waiting: dict[Hashable, deque[Episode]] = {}
        for episode in episodes:
            self._waiting.setdefault(_scene(episode.task), deque()).append(episode)

    def take(self, last: Task | None, others: Sequence[Task]) -> Episode | None:
        """The next episode for a worker that has `last` built, while the rest are at `others`."""
        if last and self._waiting[_scene(last)]:
            return self._waiting[_scene(last)].popleft()
        crowd = Counter(map(_scene, others))
        # Joining a scene pays only if its workers would not have begun all of it in the meantime.
        worthwhile = [
            (-crowd[scene], len(left) * left[0].task.max_steps, left)
            for scene, left in self._waiting.items()
            if len(left) > crowd[scene]
        ]
        return max(worthwhile, key=lambda one: one[:2])[2].popleft() if worthwhile else None


def _scene(task: Task) -> Hashable:
    """Hundreds of LIBERO-plus's tasks start from one file of states, in one room."""
    return f"{task.init_states} {task.room}" if task.axis else task


class Pool:
    """Starts its workers at once, so that they import the simulator while the policy loads."""

    def __init__(self, size: int) -> None:
        self._workers: list[Worker] = []
        self._jobs: dict[Worker, Job] = {}
        self._retried: set[Episode] = set()
        self.grow(size)

    def grow(self, size: int) -> None:
        self._workers += [Worker(_simulator) for _ in range(size - len(self._workers))]

    def run(
        self, episodes: Iterable[Episode], assign: Assign, policy: Policy, batch: int
    ) -> Iterator[Result]:
        """Yield each result. The policy acts on one batch while the other workers simulate."""
        backlog, asking = Backlog(episodes), dict[Worker, Observation]()
        try:
            for worker in self._workers:
                self._next_job(worker, None, backlog, assign, policy)
            while self._jobs:
                simulating = [worker for worker in self._jobs if worker not in asking]
                for worker in ready(simulating, timeout=0 if asking else None):
                    answer = self._receive(worker, policy)
                    if isinstance(answer, Observation):
                        asking[worker] = answer
                    elif answer is not None:
                        task = self._end(worker, policy).episode.task
                        yield answer
                        self._next_job(worker, task, backlog, assign, policy)
                self._act(policy, {worker: asking.pop(worker) for worker in list(asking)[:batch]})
        finally:
            for worker in list(self._jobs):
                self._end(worker, policy)

    def close(self) -> None:
        close_all(self._workers)

    def _act(self, policy: Policy, batch: dict[Worker, Observation]) -> None:
        if batch:
            heatmaps = any(self._jobs[worker].wants_heatmaps for worker in batch)
            predictions = policy.act_batch(list(batch.values()), heatmaps)
            for worker, prediction in zip(batch, predictions, strict=True):
                worker.send(prediction)

    def _next_job(
        self, worker: Worker, last: Task | None, backlog: Backlog, assign: Assign, policy: Policy
    ) -> None:
        others = [job.episode.task for job in self._jobs.values()]
        while episode := backlog.take(last, others):
            if job := assign(episode):
                self._begin(worker, job, policy)
                return

    def _begin(self, worker: Worker, job: Job, policy: Policy) -> None:
        if job.remote is None:
            policy.start_episode(episode_name(job.episode.key))
        self._jobs[worker] = job
        worker.send(job)

    def _end(self, worker: Worker, policy: Policy) -> Job:
        job = self._jobs.pop(worker)
        if job.remote is None:
            policy.end_episode(episode_name(job.episode.key))
        return job

    def _receive(self, worker: Worker, policy: Policy) -> Observation | Result | None:
        """The worker's answer. If it died, another begins its episode again, but only once."""
        try:
            return worker.receive()
        except WorkerDied as error:
            job = self._end(worker, policy)
            if job.episode in self._retried:
                raise WorkerDied(f"on both tries at {job.episode}, {error}") from None
            self._retried.add(job.episode)
            self._workers.remove(worker)
            worker.close()
            self._workers.append(Worker(_simulator))
            self._begin(self._workers[-1], job, policy)
            return None


def _simulator() -> Callable[[Any], Any]:
    from affordwire.evaluation.rollout import Simulator  # The parent has no use for MuJoCo.
    from affordwire.sim.compiler import limit_asset_cache

    limit_asset_cache()
    return Simulator()
