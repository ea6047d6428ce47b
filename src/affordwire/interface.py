"""What goes into a policy and what comes out, whether it runs here or behind a socket."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from jaxtyping import Float, UInt8


@dataclass(frozen=True)
class Observation:
    """One moment of an episode, in the terms of `affordwire.conventions`."""

    images: UInt8[np.ndarray, "view height width 3"]
    instruction: str
    state: Float[np.ndarray, "8"] | None = None
    oracle: Float[np.ndarray, "2"] | None = None
    """The oracle's (u, v) in the third-person view. Only `oracle-input` reads it."""
    noise_key: tuple[int, ...] | None = None
    """Non-negative integers that alone decide the flow's noise. None draws fresh noise."""


@dataclass(frozen=True)
class Prediction:
    """A chunk of actions in the simulator's units and, on request, where the head points."""

    actions: Float[np.ndarray, "chunk 7"]
    heatmaps: Float[np.ndarray, "view side side"] | None = None


class Actor(Protocol):
    """Anything that can be evaluated or served."""

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]: ...
