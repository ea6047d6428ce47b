"""What a run measures: its losses, its speed and the quality of its head."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.model.heatmap import peaks
from affordwire.model.network import Inputs
from affordwire.training.batches import Batches
from affordwire.training.trainer import Trainer

Item = TypeVar("Item")
MEASURED_FRAMES = 256


class Meter:
    """Sums the steps since the last reading, on the device, so that a step never waits for it."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self.restart()

    def restart(self) -> None:
        self._sums = torch.zeros(3, device=self._trainer.ranks.device)
        self._steps, self._waited, self._since = 0, 0.0, time.perf_counter()

    def timed(self, batches: Iterable[Item]) -> Iterator[Item]:
        asked = time.perf_counter()
        for batch in batches:
            self._waited += time.perf_counter() - asked
            yield batch
            asked = time.perf_counter()

    def add(self, outcome: Tensor) -> None:
        self._sums += outcome
        self._steps += 1

    def read(self, step: int) -> dict[str, float]:
        """The means. This stops the run if any step since the last reading was not finite."""
        sums = self._trainer.ranks.all_reduce_mean(self._sums)
        action, affordance, norm = (sums / self._steps).tolist()
        if not math.isfinite(action + affordance + norm):
            raise AffordwireError(
                f"The loss or its gradient stopped being finite by step {step}. No checkpoint was "
                "written after that. Check the dataset, or lower --learning-rate in a new run."
            )
        elapsed = time.perf_counter() - self._since
        return {
            "action_loss": action,
            **({"affordance_loss": affordance} if self._trainer.network.wiring else {}),
            "gradient_norm": norm,
            "samples_per_second": self._steps * self._trainer.config.batch_size / elapsed,
            "data_wait": self._waited / elapsed,
        }


@torch.no_grad()
def measure_head(trainer: Trainer, batches: Batches) -> dict[str, float]:
    """The bridge's magnitude and, on held-out frames, the error of the head's peaks."""
    pool = batches.held_out if len(batches.held_out) else batches.training
    samples = pool[:: math.ceil(len(pool) / MEASURED_FRAMES)]
    points, ratios = [], []
    for part in np.array_split(samples, math.ceil(len(samples) / trainer.micro_batch)):
        inputs = Inputs(*(tensor.to(trainer.ranks.device) for tensor in batches.inputs(part)))
        with trainer.autocast(), torch.compiler.set_stance("force_eager"):
            heatmaps, ratio = trainer.network.diagnose(inputs)
        points.append(peaks(heatmaps).cpu().numpy())
        ratios += ratio.tolist()
    found = {"bridge_ratio": float(np.mean(ratios))}
    if len(batches.held_out):
        found |= _peak_errors(batches.dataset, samples, np.concatenate(points))
    return found


def _peak_errors(
    dataset: Dataset, samples: Int[np.ndarray, " n"], points: Float[np.ndarray, "n view 2"]
) -> dict[str, float]:
    """For each camera, the median distance in pixels from the targets that are in its view."""
    targets = dataset.frames["targets"][samples]
    errors = dataset.settings.rendering.size * np.linalg.norm(points - targets, axis=-1)
    in_view = np.abs(targets - 0.5).max(axis=-1) <= 0.5
    return {
        f"peak_error_{camera}": float(np.median(errors[in_view[:, view], view]))
        for view, camera in enumerate(dataset.embodiment.cameras)
        if in_view[:, view].any()
    }
