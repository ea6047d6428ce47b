"""What resuming needs: the step, the weights and the optimisers' moments, as one file."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.optim import Optimizer

from affordwire.errors import AffordwireError
from affordwire.files import atomic
from affordwire.model.tensor_file import write_tensors


def save(path: Path, step: int, network: nn.Module, optimizers: Sequence[Optimizer]) -> None:
    tensors = {"step": torch.tensor(step), **network.state_dict()}
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": moment for name, moment in state.items()}
    with atomic(path) as scratch:
        write_tensors(scratch, {name: t.cpu().contiguous() for name, t in tensors.items()}, {})


def restore(path: Path, network: nn.Module, optimizers: Sequence[Optimizer]) -> int:
    """Load the checkpoint, and return its step. That is 0 if there is none."""
    if not path.exists():
        return 0
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise AffordwireError(f"{path} is damaged. Delete it to train from the start.") from error
    network.load_state_dict({name: tensors.pop(name) for name in network.state_dict()})
    step, states = (
        tensors.pop("step"),
        [defaultdict[int, dict[str, Tensor]](dict) for _ in optimizers],
    )
    for key, moment in tensors.items():
        number, index, name = key.split("/")
        states[int(number)][int(index)][name] = moment
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})
    return int(step)
