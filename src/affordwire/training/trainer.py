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

from affordwire.model.hardware import keep_freed_memory, uses_bf16, worth_compiling
from affordwire.model.network import Inputs, Network, Supervision
from affordwire.training.config import TrainConfig
from affordwire.training.distributed import Ranks
from affordwire.training.memory import (
    Footprint,
    Plan,
    available_memory,
    measure_activations,
    plan_step,
    state_bytes,
    too_large,
)
from affordwire.training.optimizers import make_optimizers, schedule
from affordwire.training.runtime import RuntimeConfig

CPU_MICRO_BATCH = 16  # A larger one is no quicker on a CPU.


class Trainer:
    """Moves the network to its device, and chooses a micro-batch that fits there.

    Args:
        prompt_length: Tokens in the longest prompt, which decides how much memory a sample takes.

    Raises:
        AffordwireError: If a step cannot fit in the device's memory.
    """

    def __init__(
        self,
        network: Network,
        config: TrainConfig,
        runtime: RuntimeConfig,
        ranks: Ranks,
        prompt_length: int = 32,
    ) -> None:
        self.network, self.config, self.ranks = network.train(), config, ranks
        self.bf16 = uses_bf16(runtime.precision, ranks.device)
        self.compiled = runtime.compile == "on" or (
            runtime.compile == "auto" and worth_compiling(network, ranks.device)
        )
        self.micro_batch, network.backbone.recompute = self._place(runtime, prompt_length)
        if ranks.device.type == "cpu":
            keep_freed_memory()
        if self.compiled:
            network.compile_blocks()
        self.model = _parallelise(network, runtime, ranks)

        self.optimizers = make_optimizers(network, network.backbone, config)
        # Under one shared norm, the affordance loss would rescale the backbone's update.
        head = list(network.wiring.head.parameters()) if network.wiring else []
        in_head = set(head)
        rest = [parameter for parameter in network.parameters() if parameter not in in_head]
        self._clipped_apart = [rest, head] if head else [rest]

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(
            self.ranks.device.type, torch.bfloat16, self.bf16, cache_enabled=False
        )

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

    def _place(self, runtime: RuntimeConfig, prompt_length: int) -> Plan:
        network, ranks, draws = self.network, self.ranks, self.config.noise_draws
        state, memory = require_room(network, runtime, ranks)
        network.to(ranks.device)

        def footprint(activation_checkpointing: bool) -> Footprint:
            network.backbone.recompute = activation_checkpointing
            with self.autocast():
                kept = measure_activations(network, draws, prompt_length, self.compiled)
            return Footprint(state + kept.fixed, kept.per_sample)

        samples = self.config.batch_size // ranks.world_size
        most = samples if ranks.device.type == "cuda" else CPU_MICRO_BATCH
        return plan_step(footprint, memory, samples, most, runtime)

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


def require_room(network: Network, runtime: RuntimeConfig, ranks: Ranks) -> tuple[float, float]:
    """The bytes that the weights and the optimiser need, and those that are free. Raises if short.

    All ranks plan for the least memory that any has, since they must take equal steps.
    """
    memory = -ranks.all_reduce_max(-int(available_memory(network, ranks.device)))
    state = state_bytes(network, ranks.world_size if runtime.parallel == "fsdp" else 1)
    if state > memory:
        raise too_large(state, memory)
    return state, memory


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
