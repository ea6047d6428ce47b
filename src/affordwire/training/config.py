"""The trainer's settings. Importing them costs nothing: there is no torch here."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass
from typing import Any, Literal

from affordwire.data.dataset import DatasetSettings
from affordwire.errors import AffordwireError
from affordwire.model.config import MAY_BE_ZERO, ModelConfig
from affordwire.training.runtime import RuntimeConfig

# Every number in a configuration is above zero, but for these, which have a range of their own.
RANGES = {
    "seed": (0, 2**32 - 1),
    "warmup": (0, 1),
    "jpeg_quality": (1, 100),
    "size": (16, 2048),
    "image_size": (16, 2048),
} | dict.fromkeys(
    ["backbone_learning_rate", "weight_decay", "affordance_weight", "shift", "held_out"],
    (0, math.inf),
)
RANGES |= dict.fromkeys(MAY_BE_ZERO, (0, 64)) | {"bridge_scale": (0, 10_000)}


@dataclass(frozen=True)
class TrainConfig:
    """What is optimised, and for how long. A run cannot be resumed with other values."""

    steps: int = 20_000
    """Optimiser steps."""
    batch_size: int = 128
    """Samples in a step, over all processes."""
    seed: int = 42
    """Decides the initial weights, the order of the data, the noise and the augmentation."""
    optimizer: Literal["adamw", "muon"] = "adamw"
    """`muon` uses Muon for the hidden matrices, which trains a network from scratch faster."""
    learning_rate: float = 1e-4
    """Peak learning rate of the expert, the head and the bridge."""
    backbone_learning_rate: float = 1e-5
    """Peak learning rate of the backbone."""
    warmup: float = 0.05
    """Share of the steps over which the learning rates rise. A cosine decay to 4% follows."""
    weight_decay: float = 1e-8
    """Decoupled weight decay."""
    clip_norm: float = 1.0
    """Largest gradient norm, for the head and for everything else separately."""
    affordance_weight: float = 1.0
    """Weight of the affordance loss: lambda in Eq. 4."""
    shuffle_labels: bool = False
    """A control: teach the head, in each frame, the label of another frame."""
    noise_draws: int = 8
    """Pairs of noise and flow time for each sample."""
    shift: int = 0
    """Move each training frame, and its label, by up to this many pixels each way."""
    held_out: int = 1
    """Demos of each task held out to measure the head, where a task has more than that."""


@dataclass(frozen=True)
class Config:
    model: ModelConfig
    train: TrainConfig
    data: DatasetSettings
    runtime: RuntimeConfig

    def __post_init__(self) -> None:
        if self.train.optimizer == "muon" and self.runtime.parallel == "fsdp":
            raise AffordwireError(
                "Muon needs whole matrices. Use --parallel ddp, or --optimizer adamw."
            )
        for name, value in _numbers(self):
            if name in RANGES:
                low, high = RANGES[name]
                if not (low <= value <= high and value < math.inf):
                    raise AffordwireError(f"{name} is {value}. Give a value from {low} to {high}.")
            elif not 0 < value < math.inf:
                raise AffordwireError(f"{name} is {value}. Give a finite value above zero.")


def _numbers(settings: Any) -> Iterator[tuple[str, float]]:
    for name, value in vars(settings).items():
        if is_dataclass(value):
            yield from _numbers(value)
        elif type(value) in (int, float):
            yield name, value
