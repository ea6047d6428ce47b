"""What goes into a policy and what comes out, whether it runs here or behind a socket."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from jaxtyping import Float, UInt8

from affordwire.conventions import Rendering
from affordwire.embodiment import PANDA, Embodiment
from affordwire.errors import AffordwireError


@dataclass(frozen=True)
class Observation:
    """One moment of an episode."""

    images: UInt8[np.ndarray, "view height width 3"]
    """RGB, with the third-person view first, rotated by 180 degrees from LIBERO's raw render."""
    instruction: str
    state: Float[np.ndarray, " state"] | None = None
    """In LIBERO: the hand's position (m), its axis-angle rotation (rad) and two fingers (m)."""
    oracle: Float[np.ndarray, "2"] | None = None
    """The oracle's (u, v) in the third-person view, for a policy that `needs_oracle`."""
    noise_key: tuple[int, ...] | None = None
    """Non-negative integers that alone decide the flow's noise. None draws fresh noise."""
    episode: str | None = None
    """The episode that this belongs to, as `Policy.start_episode` was told."""
    step: int = 0
    """Control steps since the start of that episode."""


@dataclass(frozen=True)
class Prediction:
    """A chunk of actions and, on request, where the affordance head points."""

    actions: Float[np.ndarray, "chunk action"]
    """In the controller's units. In LIBERO: 7 numbers from -1 to 1, with the gripper last."""
    heatmaps: Float[np.ndarray, "view side side"] | None = None
    """From 0 to 1."""


class Actor(Protocol):
    """The least that can be evaluated: an object with `Policy.act_batch`."""

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]: ...


class Policy:
    """A checkpoint, a server or a user's model. Only `act_batch` has no default.

    Several episodes run at once. A policy with memory keeps it under `Observation.episode`, from
    `start_episode` to `end_episode`.
    """

    fingerprint: str | None = None
    """Changes whenever the weights do. Without one, old results are reused only on `resume`."""
    embodiment: Embodiment = PANDA
    rendering: Rendering = Rendering()
    """How the training frames were drawn. Evaluation renders at this size."""
    simulator: dict[str, str] | None = None
    """The versions of the simulator that made the training frames."""
    chunk: int | None = None
    """Actions in each prediction, if that is fixed."""
    action_steps: int | None = None
    """Actions to execute from each prediction, unless told otherwise. None is all of them."""
    needs_state: bool = True
    needs_oracle: bool = False
    label_version: int | None = None
    """That of its training data, which decides the oracle that it is given. None is the latest."""
    has_head: bool = False
    """Whether it has an affordance head, and so gives heatmaps."""
    device: str = "cpu"
    bf16: bool | None = None
    parameter_count: int | None = None

    @cached_property
    def stateless(self) -> bool:
        """Whether it has no memory: by default, if it leaves both methods for episodes alone."""
        own = type(self).start_episode, type(self).end_episode
        return own == (Policy.start_episode, Policy.end_episode)

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        """Predict a chunk of actions for each observation.

        Args:
            observations: Each from a different episode.
            heatmaps: Also return the head's heatmaps, if there is a head.
        """
        raise NotImplementedError

    def warm_up(self, batch: int) -> None:
        """Do now any slow preparation for batches of up to `batch` observations."""

    def start_episode(self, episode: str) -> None:
        """Called before an episode's first observation."""

    def end_episode(self, episode: str) -> None:
        """Called after an episode's last observation, also if the episode was cut short."""

    def zero_bridge(self) -> AbstractContextManager[None]:
        """A context in which the head still runs, but the bridge carries zeros.

        Raises:
            AffordwireError: If the policy has no bridge.
        """
        raise AffordwireError("this policy has no bridge to zero. Leave out --zero-bridge.")
