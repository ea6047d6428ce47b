"""Closed-loop evaluation of the `paper` shape on every core, and what all suites would take."""

import time
from collections.abc import Sequence
from pathlib import Path

import torch

from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.interface import Observation, Prediction
from affordwire.model.network import Network
from affordwire.model.policy import TrainedPolicy
from benchmarks.policy.acting import ORIGIN
from benchmarks.policy.setup import Row

# Random weights never finish a task early, so the work is counted in chunks, and not in episodes.
SETTINGS = EvalSettings(("libero_goal",), trials=16, max_steps=160)
TINY = EvalSettings(("libero_goal",), tasks=(8,), trials=1, max_steps=24, workers=1)
ALL_EPISODES, USUAL_STEPS = 2000, 170  # The mean length of the four suites' demos, estimated.


class Timed(TrainedPolicy):
    """Notes when each chunk of an episode was made, and how long the policy was at work."""

    def __init__(self, network: Network, device: torch.device) -> None:
        super().__init__(network, ORIGIN, str(device))
        self.made: dict[tuple[str, int], float] = {}
        self.busy = 0.0

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        began = time.perf_counter()
        predictions = super().act_batch(observations, heatmaps)
        now = time.perf_counter()
        self.busy += now - began if self.made else 0
        self.made |= {(seen.episode, seen.step): now for seen in observations if seen.episode}
        return predictions


def measure(network: Network, device: torch.device, folder: Path, tiny: bool) -> list[Row]:
    began = time.perf_counter()
    policy = Timed(network, device)
    evaluate(policy, folder / "eval", TINY if tiny else SETTINGS)
    first, last = min(policy.made.values()), max(policy.made.values())
    rate = len(policy.made) / (last - first)
    whole = first - began + ALL_EPISODES * USUAL_STEPS / network.config.chunk / rate
    work = f"Evaluation, `paper`, {len(policy.made)} chunks of LIBERO-Goal"
    busy = f"policy busy {policy.busy / (last - first):.0%}"
    scaled = f"{ALL_EPISODES:,} episodes of {USUAL_STEPS} steps, extrapolated from those"
    return [
        Row(work, "", f"{rate:.0f} chunks/s", busy, ""),
        Row("Its start-up", "", f"{first - began:.0f} s", "", ""),
        Row(scaled, "", f"{whole / 60:.1f} min", "", "4 min, on 16 cores"),
    ]
