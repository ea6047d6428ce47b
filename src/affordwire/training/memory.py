"""Fitting a training step into a device's memory: the micro-batch, and activation checkpointing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

from affordwire.errors import AffordwireError
from affordwire.memory import free_memory
from affordwire.model.network import Inputs, Network, Supervision
from affordwire.training.runtime import RuntimeConfig

GIB = 2**30
BYTES_A_WEIGHT = 16  # The weight, its gradient and AdamW's two moments, all in fp32.
COMPILED_SHARE = 0.7  # Fused kernels keep at most this share of eager mode's activations.
USABLE_SHARE = 0.96  # The rest is for the allocator's gaps and the libraries' workspaces.
FEW_SAMPLES = 4  # A smaller micro-batch idles a GPU for longer than recomputing takes.


class Plan(NamedTuple):
    micro_batch: int
    activation_checkpointing: bool


@dataclass(frozen=True)
class Footprint:
    """The bytes that a step takes on one device."""

    fixed: float
    per_sample: float

    def samples_within(self, memory: float) -> int:
        return max(int((USABLE_SHARE * memory - self.fixed) // self.per_sample), 0)


def plan_step(
    footprint: Callable[[bool], Footprint],
    memory: float,
    samples: int,
    most: int,
    runtime: RuntimeConfig,
) -> Plan:
    """The quickest way to learn from `samples` samples that fits, and that `runtime` allows.

    Args:
        footprint: Of a step, given whether it checkpoints activations.
        memory: The bytes that this process may take.
        most: The largest micro-batch to choose, unless `runtime` names one.

    Raises:
        AffordwireError: If there is none.
    """
    asked = runtime.micro_batch and min(runtime.micro_batch, samples)
    if not runtime.activation_checkpointing:
        room = footprint(False).samples_within(memory)
        if room >= (asked or min(FEW_SAMPLES, samples)):
            return Plan(asked or _even_part(samples, min(room, most)), False)
    least = footprint(True)
    room = least.samples_within(memory)
    if room == 0:
        raise too_large(least.fixed + least.per_sample, memory)
    if asked and asked > room:
        raise AffordwireError(
            f"A micro-batch of {asked} does not fit in the {memory / GIB:.1f} GiB that are free, "
            f"even with activation checkpointing. Give at most {room}, or leave out --micro-batch."
        )
    return Plan(asked or _even_part(samples, min(room, most)), True)


def too_large(needed: float, memory: float) -> AffordwireError:
    return AffordwireError(
        f"Training this model takes at least {needed / USABLE_SHARE / GIB:.1f} GiB on each device, "
        f"and {memory / GIB:.1f} GiB are free. Use a device with more, shard the model over "
        "several GPUs with torchrun and --parallel fsdp, or use --preset small."
    )


def available_memory(network: Network, device: torch.device) -> float:
    """The bytes that training may take, with those that the weights take already."""
    held = sum(weight.nbytes for weight in network.parameters() if weight.device == device)
    if device.type != "cuda":
        return free_memory() + held
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info(device)
    allowed = total * torch.cuda.get_per_process_memory_fraction(device)
    return min(free, allowed - torch.cuda.memory_reserved(device)) + held


def state_bytes(network: Network, shards: int) -> float:
    """Weights, gradients and moments, and the largest gradient again while it is accumulated."""
    sizes = [weight.numel() for weight in network.parameters()]
    in_blocks = sum(w.numel() for block in network.backbone.blocks() for w in block.parameters())
    # FSDP keeps what lies outside the backbone's blocks whole for a pass, with its gradients.
    gathered = 12 * (sum(sizes) - in_blocks) if shards > 1 else 0
    return BYTES_A_WEIGHT * sum(sizes) / shards + gathered + 4 * max(sizes)


def measure_activations(
    network: Network, draws: int, prompt_length: int, compiled: bool
) -> Footprint:
    """What the backward pass needs kept, from forward passes on one sample and on two."""
    one, two = (
        _saved_bytes(network, *blank_batch(network, n, draws, prompt_length)) for n in (1, 2)
    )
    per_sample = two - one
    fused = compiled and not network.backbone.recompute
    return Footprint(one - per_sample, per_sample * (COMPILED_SHARE if fused else 1.25))


def blank_batch(
    network: Network, samples: int, draws: int, prompt_length: int
) -> tuple[Inputs, Supervision]:
    """A batch of zeros in the shapes of training, on the network's device."""
    config, robot = network.config, network.embodiment
    views, side, chunk = len(robot.cameras), config.image_size, (config.chunk, len(robot.actions))

    def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return network.expert.places.new_zeros(samples, *shape, dtype=dtype)

    images = zeros(views, side, side, 3, dtype=torch.uint8)
    return (
        Inputs(images, zeros(prompt_length, dtype=torch.long), zeros(len(robot.state)), zeros(2)),
        Supervision(zeros(*chunk), zeros(views, 2), zeros(draws, *chunk), zeros(draws)),
    )


def _saved_bytes(network: Network, inputs: Inputs, supervision: Supervision) -> int:
    weights = {weight.untyped_storage() for weight in network.parameters()}
    saved = set()
    with saved_tensors_hooks(lambda tensor: saved.add(tensor.untyped_storage()), lambda _: _):
        network(inputs, supervision)
    return sum(storage.nbytes() for storage in saved - weights)


def _even_part(samples: int, room: int) -> int:
    """Equal parts if they are not far smaller than `room`: a second size is compiled again."""
    fewest = math.ceil(samples / room)
    count = next((n for n in range(fewest, 2 * fewest) if samples % n == 0), fewest)
    return math.ceil(samples / count)
