"""The processes that train together: those that torchrun started, or this one alone."""

import atexit
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from affordwire.errors import AffordwireError
from affordwire.model.hardware import choose_device

Value = TypeVar("Value")
TIMEOUT = timedelta(hours=2)  # The other ranks wait while rank 0 runs a closed-loop check.


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main(self) -> bool:
        """Whether this is rank 0, which keeps the run's folder and its logs."""
        return self.rank == 0

    @property
    def cpu_group(self) -> dist.ProcessGroup | None:
        """All ranks, for exchanges that wait for no GPU. None for a process alone."""
        return _cpu_group() if self.world_size > 1 else None

    def shard(self, batch_size: int) -> slice:
        each, left = divmod(batch_size, self.world_size)
        if left:
            raise AffordwireError(
                f"A batch of {batch_size} does not divide among {self.world_size} processes. "
                "Change --batch-size or the number of processes."
            )
        return slice(self.rank * each, (self.rank + 1) * each)

    def all_reduce_mean(self, values: Tensor) -> Tensor:
        if self.world_size > 1:
            dist.all_reduce(values)
        return values / self.world_size

    def all_reduce_max(self, value: int) -> int:
        """Agree on a number. This waits for the other processes, but not for any GPU."""
        if self.world_size == 1:
            return value
        shared = torch.tensor(value)
        dist.all_reduce(shared, dist.ReduceOp.MAX, _cpu_group())
        return int(shared)

    def all_gather(self, value: Value) -> list[Value]:
        """Each rank's `value`, in order of rank."""
        values = [value] * self.world_size
        if self.world_size > 1:
            dist.all_gather_object(values, value, _cpu_group())
        return values

    def on_main(self, decide: Callable[[], Value]) -> Value:
        """Call `decide` on rank 0 alone. Every rank gets its result, or raises its error."""
        if self.world_size == 1:
            return decide()
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome = [decide()]
            except (AffordwireError, OSError) as error:
                outcome = [error]
        dist.broadcast_object_list(outcome, 0, _cpu_group())
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    def barrier(self) -> None:
        self.all_reduce_max(0)


def init_distributed(device_name: str) -> Ranks:
    """The process group outlives a run, so that a study can make many runs in one launch."""
    device = choose_device(device_name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Ranks(device)
    if not dist.is_initialized():
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, timeout=TIMEOUT)
        atexit.register(dist.destroy_process_group)
    return Ranks(device, dist.get_rank(), dist.get_world_size())


@cache
def _cpu_group() -> Any:
    """The group for a run's last exchanges. Nothing else holds it, so its threads end at exit.

    FSDP keeps the default group alive, and a Gloo thread that frees a tensor while Python shuts
    down aborts the process.
    """
    atexit.register(_cpu_group.cache_clear)
    return dist.new_group(backend="gloo", timeout=TIMEOUT)
