"""Closed-loop evaluation under the benchmark's common protocol."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from affordwire.conventions import Rendering
from affordwire.evaluation.episodes import describe_tasks, list_episodes, require_valid_starts
from affordwire.evaluation.folder import ResultsFolder
from affordwire.evaluation.job import Job, Result
from affordwire.evaluation.pictures import Quota
from affordwire.evaluation.policy import OpenPolicy, open_policy
from affordwire.evaluation.pool import Pool
from affordwire.evaluation.protocol import Protocol, TaskRecord, describe_missing
from affordwire.evaluation.records import SUMMARY, episode_name
from affordwire.evaluation.replay import replay_episodes
from affordwire.evaluation.selection import MISSING, choose_tasks, count_trials, list_missing
from affordwire.evaluation.settings import EvalSettings
from affordwire.interface import Actor
from affordwire.sim.episode import Episode, Task
from affordwire.sim.installation import assets_fingerprint, simulator_versions
from affordwire.suites.variations import find_variations
from affordwire.workers import count_workers, ranks, shard

EARLY_WORKERS = 2
"""Workers that start while the policy loads. The memory that it leaves decides on the rest."""
WORKERS_PER_CORE_WITH_GPU = 1.5
"""So that the cores simulate other episodes while a batch waits for the GPU."""
POLL_SECONDS = 0.5


def evaluate(
    policy: str | Path | Actor,
    out: str | Path,
    settings: EvalSettings,
    *,
    tasks: Sequence[Task] | None = None,
) -> dict[str, Any]:
    """Run the episodes that `out` still lacks.

    Processes that are given the same `out`, such as torchrun's ranks, share the episodes. Each
    returns once all are finished.

    Args:
        policy: A checkpoint's folder, file or Hub id, a server's `ws://` address, or an object
            with the members of `affordwire.interface.Policy`, of which it needs only `act_batch`.
        out: The folder for the results.
        settings: The tasks and the protocol.
        tasks: Takes the place of the settings' suites.

    Returns:
        The content of `summary.json`, with `success_rate` from 0 to 1 and its 95% `interval`.

    Raises:
        AffordwireError: If `out` holds the results of another policy or protocol, or if the
            policy, the server or a task is faulty. A fault never counts as a failed trial.
    """
    out = Path(out).expanduser()
    tasks, missing = choose_tasks(settings, tasks)
    settings = replace(settings, trials=count_trials(tasks, settings.trials))
    records = describe_tasks(tasks, settings.trials, settings.fresh_scenes)
    early = min(EARLY_WORKERS, count_workers(settings.workers), len(tasks) * settings.trials)
    with (
        closing(Pool(0 if (out / SUMMARY).exists() else early)) as pool,
        open_policy(policy, settings) as opened,
    ):
        counts = dict(Counter(str(task.axis) for task in missing))
        protocol = replace(make_protocol(opened, records, settings), missing=counts)
        with closing(ResultsFolder(out, protocol, settings.resume)) as folder:
            list_missing(missing, out)
            if missing:
                _announce(f"{describe_missing(counts)} {out / MISSING} names them.")
            evaluation = _Evaluation(opened, pool, folder, list_episodes(tasks, protocol), settings)
            evaluation.run()
            summary = folder.conclude()
            if ranks()[0] == 0:
                evaluation.film_the_rest()
    return summary


def make_protocol(
    opened: OpenPolicy,
    tasks: dict[str, TaskRecord],
    settings: EvalSettings,
) -> Protocol:
    """The settings with the policy's defaults filled in. It is saved, and workers follow it."""
    policy = opened.policy
    return Protocol(
        opened.record,
        tasks,
        settings.trials,
        settings.seed,
        settings.fresh_scenes,
        Rendering(settings.size or policy.rendering.size, settings.draft),
        simulator_versions(),
        {one.name: one.level for one in find_variations(settings.vary, settings.vary_level)},
        sent_size=opened.sent_size,
        execute=settings.execute or policy.action_steps or policy.chunk,
        ensemble=settings.ensemble_decay if settings.ensemble else None,
        zero_bridge=settings.zero_bridge,
        oracle=policy.needs_oracle,
        assets=assets_fingerprint(),
        published_prompts=settings.published_prompts,
    )


class _Evaluation:
    def __init__(
        self,
        opened: OpenPolicy,
        pool: Pool,
        folder: ResultsFolder,
        episodes: list[Episode],
        settings: EvalSettings,
    ) -> None:
        self._opened, self._pool, self._folder, self._episodes = opened, pool, folder, episodes
        self._videos = settings.videos
        self._quota = Quota(folder.path, folder.protocol, settings.videos, folder.finished.values())
        per_core = WORKERS_PER_CORE_WITH_GPU if opened.on_gpu else 1
        self._workers = count_workers(settings.workers, per_core)

    def run(self) -> None:
        finished, total = self._folder.finished, len(self._episodes)
        if self._folder.has_format_1_episodes():
            require_valid_starts(self._episodes)  # They were scored without that check.
        if finished:
            _announce(f"Reusing {len(finished)} of {total} episodes from {self._folder.path}.")
        if len(finished) == total:
            return
        self._pool.grow(min(self._workers, total - len(finished)))
        self._opened.policy.warm_up(self._opened.record.batch or 1)
        with tqdm(desc="eval", total=total, initial=len(finished), unit="episode") as bar:
            for result in self._results():
                self._folder.add(result)
                self._quota.add(result.outcome)
                rate = sum(outcome.success for outcome in finished.values()) / len(finished)
                bar.set_postfix_str(f"success {rate:.1%}", refresh=False)
                bar.update(len(finished) - bar.n)

    def film_the_rest(self) -> None:
        """Fill the quota of videos from episodes that were finished without one."""
        folder = self._folder
        finished = [folder.finished[episode.key] for episode in self._episodes]
        # A new quota counts the other ranks' videos too.
        quota = Quota(folder.path, folder.protocol, self._videos, finished)
        wanted = {outcome.key: outcome for outcome in quota.unfilmed(finished)}
        episodes = {one: wanted[one.key] for one in self._episodes if one.key in wanted}
        self._pool.grow(min(self._workers, len(episodes)))
        policy = self._opened.policy
        for lost in replay_episodes(self._pool, folder.path, folder.protocol, episodes, policy):
            _announce(f"{episode_name(lost.key)} has no video: its actions are lost or damaged.")

    def _results(self) -> Iterator[Result]:
        """Run this rank's share, then the others' from its far end, then wait for what they run."""
        waiting = self._waiting(shard(self._episodes))
        while len(self._folder.finished) < len(self._episodes):
            batch = self._opened.record.batch or 1
            yield from self._pool.run(waiting, self._assign, self._opened.policy, batch)
            self._folder.refresh()
            previous, waiting = waiting, self._waiting(self._episodes[::-1])
            if waiting == previous:
                time.sleep(POLL_SECONDS)

    def _waiting(self, episodes: Sequence[Episode]) -> list[Episode]:
        return [episode for episode in episodes if episode.key not in self._folder.finished]

    def _assign(self, episode: Episode) -> Job | None:
        if episode.key in self._folder.finished or not self._folder.claim(episode.key):
            return None
        return Job(
            episode,
            self._folder.protocol,
            self._folder.path,
            self._opened.policy if self._opened.remote else None,
            self._quota.videos(episode.task),
            self._quota.filmstrips(episode.task),
            label_version=self._opened.policy.label_version,
        )


def _announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
