"""The trainer's settings. Importing them costs nothing: there is no torch here."""

from dataclasses import dataclass
from typing import Literal

from affordwire.model.config import Precision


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
    """`muon` takes over the hidden matrices from AdamW. A network from scratch learns faster so."""
    learning_rate: float = 1e-4
    """Peak rate of the expert, the head and the bridge."""
    backbone_learning_rate: float = 1e-5
    """Peak rate of the backbone."""
    warmup: float = 0.05
    """Share of the steps over which the rates rise. A cosine then takes them to 4% of the peak."""
    weight_decay: float = 1e-8
    """Decoupled weight decay."""
    clip_norm: float = 1.0
    """Largest gradient norm, for the head and for everything else separately."""
    affordance_weight: float = 1.0
    """Lambda in Eq. 4."""
    noise_draws: int = 8
    """Pairs of noise and flow time for each sample."""
    shift: int = 0
    """Move each training frame, and its label, by up to this many pixels each way."""
    held_out: int = 1
    """Demos of each task kept back to measure the head, where a task has more than that."""


@dataclass(frozen=True)
class RuntimeConfig:
    """How a run uses its machines and reports on itself. These may change when it resumes."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU if there is one."""
    precision: Precision = "auto"
    """Of the arithmetic; master weights are fp32. `auto` is bf16 where the hardware has it."""
    micro_batch: int = 16
    """Most samples that a process computes at once. Accumulation makes up the batch size."""
    parallel: Literal["ddp", "fsdp"] = "ddp"
    """Under torchrun: copy the model to each process, or shard it across them."""
    activation_checkpointing: bool = False
    """Recompute the backbone's activations in the backward pass, to save memory."""
    compile: Literal["auto", "on", "off"] = "auto"
    """Use torch.compile. `auto` does on a GPU; on a CPU it needs a C++ compiler."""
    loader_threads: int = 4
    """Batches read ahead, each by its own thread."""
    log_every: int = 50
    """Steps between lines of metrics."""
    measure_every: int = 500
    """Steps between measurements of the head on the held-out demos."""
    save_every: int = 1000
    """Steps between checkpoints."""
    keep: int = 2
    """Checkpoints kept. Older ones are deleted."""
    rollout_every: int | None = None
    """Steps between closed-loop checks on fresh scenes, which need the simulator."""
    rollout_trials: int = 5
    """Episodes for each task in such a check."""
    wandb: str | None = None
    """Also log to this Weights & Biases project."""
