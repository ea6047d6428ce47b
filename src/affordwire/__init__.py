"""Affordance heads for flow-matching robot policies, with a fast and exact LIBERO path."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from affordwire.model.config import Precision
    from affordwire.model.policy import TrainedPolicy


def load(
    source: str | Path, device: str = "auto", precision: Precision = "auto", compile: bool = False
) -> TrainedPolicy:
    """Load a trained policy from a run's folder, a checkpoint file or a Hugging Face Hub id.

    By default it runs on a GPU if there is one, and in bf16 where the hardware has that.
    `compile` trades a slow first call for quicker later ones.
    """
    from affordwire.model.checkpoint import read_checkpoint
    from affordwire.model.policy import TrainedPolicy

    return TrainedPolicy(
        *read_checkpoint(source), device=device, precision=precision, compile=compile
    )
