"""The weights and optimiser state that resuming needs."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, distribute_tensor

from affordwire.model.checkpoint import OPTIMIZER
from affordwire.training.trainer import Trainer

MOMENTS = ("exp_avg", "exp_avg_sq")


def gather_state(trainer: Trainer, optimizer: bool) -> dict[str, Tensor]:
    """Whole tensors, in the main rank's host memory. Every rank must call this."""
    tensors = trainer.network.state_dict()
    if optimizer:
        for name, _, state in _optimizer_states(trainer):
            tensors |= {f"{OPTIMIZER}{m}.{name}": state[m] for m in MOMENTS if m in state}
    whole = ((n, t.full_tensor() if isinstance(t, DTensor) else t) for n, t in tensors.items())
    return {name: tensor.cpu() for name, tensor in whole if trainer.ranks.is_main}


def restore_optimizer(trainer: Trainer, step: int, tensors: Mapping[str, Tensor]) -> None:
    for name, parameter, state in _optimizer_states(trainer):
        state["step"] = torch.tensor(float(step), device=trainer.ranks.device)
        for moment in MOMENTS:
            if (whole := tensors.get(f"{OPTIMIZER}{moment}.{name}")) is not None:
                state[moment] = _laid_out_like(parameter, whole)


def _optimizer_states(trainer: Trainer) -> Iterator[tuple[str, Tensor, dict[str, Tensor]]]:
    names = {parameter: name for name, parameter in trainer.network.named_parameters()}
    for optimizer in trainer.optimizers:
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                yield names[parameter], parameter, optimizer.state[parameter]


def _laid_out_like(parameter: Tensor, whole: Tensor) -> Tensor:
    if isinstance(parameter, DTensor):
        mesh, placements = parameter.device_mesh, parameter.placements
        return distribute_tensor(whole, mesh, placements, src_data_rank=None).clone()
    return torch.empty_like(parameter).copy_(whole)
