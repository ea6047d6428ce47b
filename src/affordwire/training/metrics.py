"""What a run reports: losses, speed and the head's quality, to the terminal and to its logs."""

import json
import math
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from affordwire.errors import AffordwireError
from affordwire.files import atomic
from affordwire.model.heatmap import peaks
from affordwire.model.network import Inputs
from affordwire.training.batches import Batches
from affordwire.training.run import Run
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
        action, affordance, norm = (
            self._trainer.ranks.all_reduce_mean(self._sums) / self._steps
        ).tolist()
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
    """The bridge's magnitude and, on held-out frames whose target is in view, the peak's error."""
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
    targets = batches.dataset.frames["targets"][samples]
    pixels = batches.dataset.settings.rendering.size
    errors = pixels * np.linalg.norm(np.concatenate(points) - targets, axis=-1)
    in_view = np.abs(targets - 0.5).max(axis=-1) <= 0.5
    for view, error, counted in zip(batches.embodiment.cameras, errors.T, in_view.T, strict=True):
        if len(batches.held_out) and counted.any():
            found[f"peak_error_{view}"] = float(np.median(error[counted]))
    return found


class Log:
    """A progress bar, metrics.jsonl, TensorBoard and, on request, Weights & Biases."""

    def __init__(self, run: Run, start: int) -> None:
        self._path = run.folder / "metrics.jsonl"
        _forget_after(self._path, start)
        self._wandb = _start_wandb(run) if run.config.runtime.wandb else None
        self._board = SummaryWriter(run.folder / "tensorboard", purge_step=start + 1)
        steps, pause = run.config.train.steps, 1 if sys.stderr.isatty() else 20
        self._bar = tqdm(
            desc="train", total=steps, initial=start, mininterval=pause, maxinterval=60
        )
        self._shown: dict[str, float] = {}

    def advance(self) -> None:
        self._bar.update()

    def write(self, step: int, values: dict[str, float]) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step, **values}) + "\n")
        for name, value in values.items():
            self._board.add_scalar(name, value, step)
        if self._wandb:
            self._wandb.log(values, step=step)
        short = {"action_loss": "action", "affordance_loss": "head", "peak_error_agentview": "px"}
        self._shown |= {short[name]: value for name, value in values.items() if name in short}
        self._bar.set_postfix(self._shown, refresh=False)

    def close(self) -> None:
        self._bar.close()
        self._board.close()
        if self._wandb:
            self._wandb.finish()


def _forget_after(path: Path, step: int) -> None:
    """Drop the lines of steps that will be made again, and a line that a kill cut short."""
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
    kept = [line for line in lines if line.endswith("}\n") and json.loads(line)["step"] <= step]
    with atomic(path) as scratch:
        scratch.write_text("".join(kept), encoding="utf-8")


def _start_wandb(run: Run) -> Any:
    try:
        import wandb
    except ModuleNotFoundError:
        raise AffordwireError("--wandb needs its package. Run `pip install wandb`.") from None
    name = run.folder.resolve().name
    config = json.loads((run.folder / "config.json").read_bytes())
    return wandb.init(
        project=run.config.runtime.wandb, name=name, group=name, config=config, dir=run.folder
    )
