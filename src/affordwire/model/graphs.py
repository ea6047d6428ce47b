"""Replaying inference as CUDA graphs. At batch 1, launching a kernel costs more than it does."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Outputs = tuple[Tensor, Tensor | None]
WARM_UP_CALLS = 2  # Compilation and the libraries' lazy set-up must be over before the capture.


def batch_bucket(batch: int) -> int:
    """The size to pad a batch to, so that few graphs serve all: 1, 2, 3, 4, 6, 8, 12, 16, 24..."""
    unit = 1 << max(batch.bit_length() - 2, 0)
    return -(-batch // unit) * unit


class Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Outputs


class Graphs:
    """One graph for each variant of a function and each shape of its inputs, in one memory pool."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)
        self._captured: dict[Hashable, Captured] = {}

    def __len__(self) -> int:
        return len(self._captured)

    def run(
        self, function: Callable[..., Outputs], tensors: Sequence[Tensor], variant: Hashable
    ) -> Outputs:
        """`function(*tensors)`. Copy the outputs before the next call, which overwrites them."""
        key = variant, *(tensor.shape for tensor in tensors)
        with torch.cuda.device(self._device):
            if key not in self._captured:
                self._captured[key] = self._capture(function, tensors)
            graph, inputs, outputs = self._captured[key]
            for slot, tensor in zip(inputs, tensors, strict=True):
                slot.copy_(tensor, non_blocking=True)
            graph.replay()
        return outputs

    def _capture(self, function: Callable[..., Outputs], tensors: Sequence[Tensor]) -> Captured:
        inputs = [tensor.to(self._device, copy=True) for tensor in tensors]
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            for _ in range(WARM_UP_CALLS):
                function(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            outputs = function(*inputs)
        return Captured(graph, inputs, outputs)
