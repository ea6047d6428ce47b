"""Policies that wrap another: a user's plain object, fixed batch sizes, temporal ensembling."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.interface import Actor, Observation, Policy, Prediction

MEMBERS = [name for name in vars(Policy) if not name.startswith("_")]


class Wrapper(Policy):
    """Has each member of `Policy` that `inner` has, unless a subclass defines its own."""

    def __init__(self, inner: Actor) -> None:
        self.inner = inner
        for name in MEMBERS:
            if name not in vars(type(self)):
                with suppress(AttributeError):  # Read once: a fingerprint may hash the weights.
                    setattr(self, name, getattr(inner, name))


def as_policy(actor: Actor) -> Policy:
    """Give any object with `act_batch` the defaults of `Policy` for the members that it lacks."""
    if isinstance(actor, Policy):
        return actor
    policy = Wrapper(actor)
    if "act_batch" not in vars(policy):
        raise AffordwireError(f"{type(actor).__name__} has no method act_batch, so it cannot act.")
    if "fingerprint" not in dir(actor):  # `__getattr__` gave that of a policy that it wraps.
        policy.fingerprint = None
    if "stateless" not in vars(policy):
        policy.stateless = not vars(policy).keys() & {"start_episode", "end_episode"}
    return policy


def fingerprint_of(policy: Policy) -> str | None:
    """The policy's fingerprint as text, or None if it gives none."""
    fingerprint = policy.fingerprint
    if callable(fingerprint):  # A method's text stays the same when the weights change.
        raise AffordwireError("the policy's fingerprint is a method. Make it a @property.")
    return None if fingerprint in (None, "") else str(fingerprint)


class FixedBatch(Wrapper):
    """Acts in batches of one size, as kernels, and so the last bits, change with the size.

    Padding belongs to no episode, and a policy that declares memory gets none.
    """

    def __init__(self, inner: Policy, size: int) -> None:
        super().__init__(inner)
        self.size = size

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        predictions = []
        for start in range(0, len(observations), self.size):
            real = list(observations[start : start + self.size])
            padding = [replace(real[0], episode=None)] * (self.size - len(real))
            batch = real + padding if self.stateless else real
            answers = list(self.inner.act_batch(batch, heatmaps))
            if len(answers) != len(batch) or not all(isinstance(a, Prediction) for a in answers):
                raise AffordwireError("act_batch must return a Prediction for each observation.")
            predictions += answers[: len(real)]
        return predictions


class TemporalEnsemble(Wrapper):
    """Averages the actions that successive chunks predict for the same step (ACT, Zhao et al.).

    Each observation must have its `episode` and `step`, and lie between `start_episode` and
    `end_episode`.

    Args:
        policy: The policy whose chunks are averaged.
        decay: The i-th oldest prediction has the weight exp(-decay * i).
    """

    stateless = False

    def __init__(self, policy: Actor, decay: float = 0.01) -> None:
        self._policy, self._decay = as_policy(policy), decay
        super().__init__(self._policy)
        self._chunks: dict[str | None, list[tuple[int, np.ndarray]]] = {}
        self.action_steps = 1
        if fingerprint := fingerprint_of(self._policy):  # It scores differently from `policy`.
            self.fingerprint = f"{fingerprint}+ensemble({decay:g})"

    def start_episode(self, episode: str) -> None:
        self._chunks[episode] = []
        self._policy.start_episode(episode)

    def end_episode(self, episode: str) -> None:
        self._chunks.pop(episode, None)
        self._policy.end_episode(episode)

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        if any(seen.episode not in self._chunks for seen in observations):
            raise AffordwireError(
                "temporal ensembling needs start_episode first, and then that `episode` and its "
                "`step` in each observation."
            )
        predictions = self._policy.act_batch(observations, heatmaps)
        return [
            replace(prediction, actions=self._average(seen, np.array(prediction.actions)))
            for seen, prediction in zip(observations, predictions, strict=True)
        ]

    def _average(self, seen: Observation, chunk: np.ndarray) -> np.ndarray:
        if chunk.ndim != 2 or chunk.shape[1] != len(self.embodiment.actions):
            return chunk  # Whoever executes it names the fault.
        chunks = self._chunks[seen.episode]
        chunks[:] = [(start, old) for start, old in chunks if start + len(old) > seen.step]
        chunks.append((seen.step, chunk))
        steps = range(seen.step, seen.step + len(chunk))
        return np.array([self._action_at(step, chunks) for step in steps])

    def _action_at(
        self, step: int, chunks: list[tuple[int, np.ndarray]]
    ) -> Float[np.ndarray, " action"]:
        actions = [one[step - start] for start, one in chunks if 0 <= step - start < len(one)]
        return np.average(actions, axis=0, weights=np.exp(-self._decay * np.arange(len(actions))))
