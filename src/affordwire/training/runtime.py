"""How a run uses its machines. Importing these settings costs nothing."""

from dataclasses import dataclass
from typing import Literal

from affordwire.model.config import Precision


@dataclass(frozen=True)
class RuntimeConfig:
    """How a run uses its machines and reports on itself. These may change when it resumes."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU if there is one."""
    precision: Precision = "auto"
    """Of the arithmetic; master weights are fp32. `auto` is bf16 where the hardware has it."""
    micro_batch: int | None = None
    """Most samples that a process computes at once. By default, as many as fit in memory."""
    parallel: Literal["ddp", "fsdp"] = "ddp"
    """Under torchrun: copy the model to each process, or shard it across them."""
    activation_checkpointing: bool = False
    """Recompute the backbone's activations to save memory, even where they would fit."""
    compile: Literal["auto", "on", "off"] = "auto"
    """Use torch.compile. `auto` does for a large model on a GPU. A CPU needs a C++ compiler."""
    loader_threads: int = 4
    """Batches read ahead, each by its own thread."""
    log_every: int = 50
    """Steps between lines of metrics."""
    measure_every: int = 500
    """Steps between measurements of the head on the held-out demos."""
    save_every: int = 1000
    """Steps between checkpoints."""
    keep: int | None = None
    """Checkpoints kept, also after the run ends. By default two are kept, until it ends."""
    rollout_every: int | None = None
    """Steps between closed-loop checks on fresh scenes, which need the simulator."""
    rollout_trials: int = 5
    """Episodes for each task in such a check."""
    wandb: str | None = None
    """Also log to this Weights & Biases project."""
