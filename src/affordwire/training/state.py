"""Saving, checking and restoring the weights and the optimiser's state."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, distribute_tensor

from affordwire.files import atomic
from affordwire.model.checkpoint import (
    MODEL,
    OPTIMIZER,
    read_header,
    read_tensors,
    write_checkpoint,
)
from affordwire.model.fingerprint import checksums, fingerprint
from affordwire.model.header import DamagedError, Header, Provenance, make_header
from affordwire.model.migration import EARLY_READOUT
from affordwire.model.shards import load_shards, verify_shards, write_shards
from affordwire.model.sources import HEADER
from affordwire.training.trainer import Trainer

TINY = 1e-15  # A gradient of this size still has a square above zero in fp32.


def save_weights(path: Path, trainer: Trainer, provenance: Provenance) -> None:
    """Write the final weights as one file. Every rank must call this."""
    gathered = {}
    for name, tensor in trainer.network.state_dict().items():
        whole = tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
        if trainer.ranks.is_main:
            gathered[name] = whole.cpu()
    trainer.ranks.on_main(lambda: write_checkpoint(path, trainer.network, provenance, gathered))


def save_checkpoint(path: Path, trainer: Trainer, provenance: Provenance) -> None:
    """Write a folder to resume from, whole or not at all. Every rank writes a part of it."""
    ranks = trainer.ranks
    parts = {MODEL: trainer.network.state_dict(), OPTIMIZER: _moments(trainer)}
    with ExitStack() as writing:

        def make_scratch() -> str:
            # Nodes may see the run's folder under different paths.
            return os.path.relpath(writing.enter_context(atomic(path)), path.parent)

        scratch = path.parent / ranks.on_main(make_scratch)
        files = [
            f"{part}/{name}"
            for part, tensors in parts.items()
            for name in write_shards(scratch / part, tensors, ranks.cpu_group)
        ]
        each_rank = ranks.all_gather(checksums(scratch, files))

        def commit() -> None:
            merged = {name: value for found in each_rank for name, value in found.items()}
            header = replace(make_header(trainer.network, provenance), checksums=merged)
            (scratch / HEADER).write_text(header.to_json(), encoding="utf-8")
            writing.close()

        ranks.on_main(commit)


def verify(path: Path) -> Header:
    """The header of a checkpoint or of final weights, after reading every byte.

    Raises:
        DamagedError: If it is not as it was written.
    """
    header = read_header(path)
    if path.is_dir():
        for part in MODEL, OPTIMIZER:
            verify_shards(path / part, header.checksums)
    elif fingerprint(header, read_tensors(path)) != header.fingerprint:
        raise DamagedError(f"{path} does not hold the weights that were written")
    elif _has_zeroed_moments(read_tensors(path, OPTIMIZER)):
        raise DamagedError(f"{path} does not hold the optimiser's state that was written")
    return header


def restore_optimizer(trainer: Trainer, path: Path, step: int) -> None:
    """Read the optimiser's state from a checkpoint, however many ranks wrote it."""
    for _, parameter, state, moments in _optimizer_states(trainer):
        state["step"] = torch.tensor(float(step), device=trainer.ranks.device)
        state.update({moment: torch.zeros_like(parameter) for moment in moments})
    if path.is_dir():
        load_shards(path / OPTIMIZER, _moments(trainer))
        return
    stored = read_tensors(path, OPTIMIZER)
    for name, moment in _moments(trainer).items():
        if name not in stored and name.endswith(EARLY_READOUT):
            continue
        if name not in stored or stored[name].shape != moment.shape:
            raise DamagedError(f"{path} has no {OPTIMIZER}.{name} of shape {list(moment.shape)}")
        moment.copy_(_sharded_like(moment, stored[name]))


def _moments(trainer: Trainer) -> dict[str, Tensor]:
    return {
        f"{moment}.{name}": state[moment]
        for name, _, state, moments in _optimizer_states(trainer)
        for moment in moments
    }


def _optimizer_states(trainer: Trainer) -> Iterator[tuple[str, Tensor, Any, list[str]]]:
    """Each parameter's name, itself, its state and the moments that its optimiser keeps."""
    names = {parameter: name for name, parameter in trainer.network.named_parameters()}
    for optimizer in trainer.optimizers:
        for group in optimizer.param_groups:
            moments = ["exp_avg", "exp_avg_sq"] if "betas" in group else ["exp_avg"]
            for parameter in group["params"]:
                yield names[parameter], parameter, optimizer.state[parameter], moments


def _sharded_like(moment: Tensor, whole: Tensor) -> Tensor:
    if not isinstance(moment, DTensor):
        return whole
    return distribute_tensor(whole, moment.device_mesh, moment.placements, src_data_rank=None)


def _has_zeroed_moments(stored: dict[str, Tensor]) -> bool:
    """Format 1 has no checksum of them. But a gradient's mean square is zero only with its mean."""
    for name, mean in stored.items():
        square = stored.get("exp_avg_sq." + name.removeprefix("exp_avg."))
        if square is None or square.shape != mean.shape:
            continue
        if (mean[square == 0].abs() > TINY).any():
            return True
    return False
