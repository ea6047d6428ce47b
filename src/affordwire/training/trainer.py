"""One optimiser step, on one device or many, and the state that resuming it needs."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard, register_fsdp_forward_method
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel

from affordwire.model.hardware import keep_freed_memory, uses_bf16
from affordwire.model.network import Inputs, Network, Supervision
from affordwire.training.config import TrainConfig
from affordwire.training.distributed import Ranks
from affordwire.training.optimizers import make_optimizers, schedule
from affordwire.training.runtime import RuntimeConfig


class Trainer:
    def __init__(
        self, network: Network, config: TrainConfig, runtime: RuntimeConfig, ranks: Ranks
    ) -> None:
        self.network, self.config, self.ranks = network.to(ranks.device).train(), config, ranks
        self.micro_batch = runtime.micro_batch
        self.bf16 = uses_bf16(runtime.precision, ranks.device)
        if ranks.device.type == "cpu":
            keep_freed_memory()
        network.backbone.recompute = runtime.activation_checkpointing
        if runtime.compile == "on" or (runtime.compile == "auto" and ranks.device.type == "cuda"):
            network.compile_blocks()
        self.model = _parallelise(network, runtime, ranks)

        self.optimizers = make_optimizers(network, config)
        # Under one shared norm, the affordance loss would rescale the backbone's update.
        head = list(network.wiring.head.parameters()) if network.wiring else []
        in_head = set(head)
        rest = [parameter for parameter in network.parameters() if parameter not in in_head]
        self._clipped_apart = [rest, head] if head else [rest]

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.ranks.device.type, torch.bfloat16, self.bf16)

    def step(self, step: int, inputs: Inputs, supervision: Supervision) -> Float[Tensor, "3"]:
        """Learn from a batch without waiting for the device. Return both losses and the norm."""
        tensors = [
            tensor.to(self.ranks.device, non_blocking=True) for tensor in (*inputs, *supervision)
        ]
        count = math.ceil(len(inputs.images) / self.micro_batch)
        losses = torch.zeros(2, device=self.ranks.device)
        parts = zip(*(tensor.tensor_split(count) for tensor in tensors), strict=True)
        for number, part in enumerate(parts, start=1):
            with self._averaging(number == count):
                losses += self._accumulate(
                    Inputs(*part[: len(inputs)]),
                    Supervision(*part[len(inputs) :]),
                    weight=len(part[0]) / len(inputs.images),
                )
        norms = [
            _whole(nn.utils.clip_grad_norm_(group, self.config.clip_norm, foreach=True))
            for group in self._clipped_apart
        ]
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * schedule(step, self.config)
            with self.autocast():  # For Muon's matrix products. Weights and moments stay fp32.
                optimizer.step()
            # DDP's gradients are views of its buckets. Dropping them would bring a second copy.
            optimizer.zero_grad(set_to_none=not isinstance(self.model, DistributedDataParallel))
        return torch.stack([*losses, torch.stack(norms).norm()])

    def _accumulate(
        self, inputs: Inputs, supervision: Supervision, weight: float
    ) -> Float[Tensor, "2"]:
        with self.autocast():
            action, affordance = self.model(inputs, supervision)
        if affordance is None:
            affordance = torch.zeros_like(action)
        (weight * (action + self.config.affordance_weight * affordance)).backward()  # Eq. 4
        return weight * torch.stack([action, affordance]).detach()

    @contextmanager
    def _averaging(self, last: bool) -> Iterator[None]:
        """DDP averages gradients once a step. FSDP does so each time, to keep them sharded."""
        if isinstance(self.model, DistributedDataParallel) and not last:
            with self.model.no_sync():
                yield
        else:
            yield


def _parallelise(network: Network, runtime: RuntimeConfig, ranks: Ranks) -> nn.Module:
    if ranks.world_size == 1:
        return network
    if runtime.parallel == "ddp":
        return DistributedDataParallel(network, gradient_as_bucket_view=True)
    mesh = init_device_mesh(ranks.device.type, (ranks.world_size,))
    for module in [*network.backbone.blocks(), network]:
        fully_shard(module, mesh=mesh)
    register_fsdp_forward_method(network, "diagnose")
    return network


def _whole(tensor: Tensor) -> Tensor:
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
