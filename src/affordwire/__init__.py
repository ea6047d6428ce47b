"""Affordance heads for flow-matching robot policies, with a fast and exact LIBERO path."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from affordwire.model.config import Precision
    from affordwire.model.policy import TrainedPolicy


def load(
    source: str | Path,
    device: str = "auto",
    precision: Precision = "auto",
    compile: bool | None = None,
) -> TrainedPolicy:
    """Load a trained policy.

    Args:
        source: `nano-libero`, a run's folder, its `model.safetensors`, an entry of its
            `checkpoints/`, or a Hugging Face Hub id with a revision, such as `you/policy@main`.
            Without the revision, an id works only if this machine has downloaded it before.
        device: `cpu`, `cuda` or `cuda:N`. `auto` takes a GPU if there is one.
        precision: `fp32` or `bf16`. `auto` is bf16 where the hardware has it.
        compile: Trade a slow first call for quicker later ones. None does so for a large network
            on a GPU.

    Returns:
        The policy. Its `fingerprint` is computed from the tensors that were read.

    Raises:
        AffordwireError: If `source` does not exist, cannot be downloaded, is damaged or is not a
            checkpoint of affordwire, or if there is no such device.
    """
    from affordwire.model.checkpoint import read_checkpoint
    from affordwire.model.policy import TrainedPolicy

    return TrainedPolicy(
        *read_checkpoint(source), device=device, precision=precision, compile=compile
    )
