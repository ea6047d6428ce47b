"""The optimisers, and the schedule of their rates."""

import math
from collections import defaultdict
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from affordwire.training.config import TrainConfig

FINAL_RATE = 0.04
MIN_MATRIX_SIDE = 16  # Thinner weights face inputs or outputs, and do better with AdamW.


def schedule(step: int, config: TrainConfig) -> float:
    """The share of the peak rates used at a step: a linear rise, then a cosine."""
    warmup = round(config.warmup * config.steps)
    if step < warmup:
        return (step + 1) / warmup
    progress = (step - warmup) / max(config.steps - warmup, 1)
    return FINAL_RATE + (1 - FINAL_RATE) * (1 + math.cos(math.pi * progress)) / 2


def make_optimizers(
    network: nn.Module, backbone: nn.Module, config: TrainConfig
) -> list[Optimizer]:
    """Each parameter group notes its `peak` rate. The bridge is always AdamW's, as in the paper."""
    in_backbone, every = set(backbone.parameters()), list(network.parameters())

    def groups(parameters: list[Any]) -> list[dict[str, Any]]:
        rates = {True: config.backbone_learning_rate, False: config.learning_rate}
        return [
            {"params": [p for p in parameters if (p in in_backbone) == inside], "peak": rate}
            for inside, rate in rates.items()
        ]

    matrices = _matrices(network) if config.optimizer == "muon" else set()
    others = groups([p for p in every if p not in matrices])
    adam = AdamW(others, betas=(0.9, 0.95), weight_decay=config.weight_decay, fused=True)
    if not matrices:
        return [adam]
    return [adam, Muon(groups([p for p in every if p in matrices]), config.weight_decay)]


class Muon(Optimizer):
    """Nesterov momentum with each matrix's update made orthogonal, at AdamW's usual magnitude.

    `torch.optim.Muon` takes no convolutions and always works in bf16, which most CPUs only emulate.
    """

    MOMENTUM = 0.9

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Matrices of one shape, or of its transpose, are made orthogonal as one batch."""
        alike = defaultdict(list)
        for group in self.param_groups:
            for parameter in group["params"]:
                direction = self._direction(parameter)
                alike[_wide(direction).shape].append((parameter, direction, group))
        for (_, columns), members in alike.items():
            updates = orthogonalise(torch.stack([_wide(direction) for _, direction, _ in members]))
            for (parameter, direction, group), update in zip(members, updates, strict=True):
                _wide(direction).copy_(update)
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(direction, alpha=group["lr"] * 0.2 * math.sqrt(columns))

    def _direction(self, parameter: Any) -> Tensor:
        state = self.state[parameter]
        if not state:
            state["exp_avg"] = torch.zeros_like(parameter)
        state["exp_avg"].lerp_(parameter.grad, 1 - self.MOMENTUM)
        return parameter.grad.lerp(state["exp_avg"], self.MOMENTUM).contiguous()


def orthogonalise(matrices: Float[Tensor, "n row column"]) -> Float[Tensor, "n row column"]:
    """Bring singular values near 1, by five Newton-Schulz steps with Muon's coefficients."""
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def _wide(weight: Tensor) -> Tensor:
    """A view as a matrix with no more rows than columns, whose Gram matrix is the smaller."""
    matrix = weight.flatten(1)
    return matrix.mT if len(matrix) > matrix.shape[1] else matrix


def _matrices(network: nn.Module) -> set[Tensor]:
    weights = [m.weight for m in network.modules() if isinstance(m, nn.Linear | nn.Conv2d)]
    return {weight for weight in weights if min(weight.flatten(1).shape) >= MIN_MATRIX_SIDE}
