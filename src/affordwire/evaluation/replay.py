"""Filming recorded episodes from their actions."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from affordwire.conventions import ACTION_DIM
from affordwire.evaluation.job import Job
from affordwire.evaluation.pool import Pool
from affordwire.evaluation.protocol import Protocol
from affordwire.evaluation.records import Outcome, episode_name
from affordwire.interface import Observation, Policy, Prediction
from affordwire.policies import Wrapper
from affordwire.sim.episode import Episode

DEFAULT_CHUNK = 8


class Replay(Wrapper):
    """Answers with an episode's recorded actions. `policy`, if any, only adds its heatmaps."""

    def __init__(
        self, actions: Mapping[str, np.ndarray], chunk: int, policy: Policy | None = None
    ) -> None:
        super().__init__(policy if policy and policy.has_head else Policy())
        self._actions, self._rows = actions, np.arange(chunk)

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        maps: list[np.ndarray | None] = [None] * len(observations)
        if self.has_head:
            maps = [one.heatmaps for one in self.inner.act_batch(observations, True)]
        return [
            Prediction(
                self._actions[str(seen.episode)].take(seen.step + self._rows, 0, mode="clip"), one
            )
            for seen, one in zip(observations, maps, strict=True)
        ]


def read_actions(folder: Path, outcome: Outcome) -> np.ndarray | None:
    """The episode's executed actions. None if they were not kept, or are damaged."""
    try:
        with np.load(outcome.actions(folder)) as stored:  # The archive has a checksum.
            actions = stored["actions"]
    except (FileNotFoundError, ValueError, EOFError, KeyError, BadZipFile):
        return None
    whole = actions.shape == (outcome.steps, ACTION_DIM) and np.isfinite(actions).all()
    return actions if whole else None


def film_episodes(
    pool: Pool,
    folder: Path,
    protocol: Protocol,
    episodes: Mapping[Episode, Outcome],
    policy: Policy,
) -> Iterator[Outcome]:
    """Film each episode as `policy` plays it. Yield those that did not end as recorded."""

    def assign(episode: Episode) -> Job:
        recorded = episodes[episode]
        videos, labels = frozenset([recorded.success]), policy.label_version
        return Job(
            episode, protocol, folder, videos=videos, recorded=recorded, label_version=labels
        )

    recorded = {outcome.key: outcome for outcome in episodes.values()}
    for result in pool.run(episodes, assign, policy, protocol.policy.batch or 1):
        if not result.outcome.ends_like(recorded[result.outcome.key]):
            yield recorded[result.outcome.key]


def replay_episodes(
    pool: Pool,
    folder: Path,
    protocol: Protocol,
    episodes: Mapping[Episode, Outcome],
    policy: Policy | None = None,
) -> list[Outcome]:
    """Film recorded episodes, with `policy`'s heatmaps. Return those that could not be filmed."""
    stored = {episode: read_actions(folder, outcome) for episode, outcome in episodes.items()}
    kept = {episode: actions for episode, actions in stored.items() if actions is not None}
    lost = {episode: outcome for episode, outcome in episodes.items() if episode not in kept}
    by_name = {episode_name(episode.key): actions for episode, actions in kept.items()}
    replay = Replay(by_name, protocol.execute or DEFAULT_CHUNK, policy)
    failed = list(film_episodes(pool, folder, protocol, {e: episodes[e] for e in kept}, replay))
    # A checkpoint's actions follow from the episode, so it can stand in for those not kept.
    if policy and protocol.policy.fingerprint and protocol.policy.device:
        return failed + list(film_episodes(pool, folder, protocol, lost, policy))
    return failed + list(lost.values())
