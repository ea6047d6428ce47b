"""Linear layers for acting in bf16 on a CPU, with their weights laid out once for oneDNN."""

import torch
from torch import Tensor, nn

MIN_WEIGHTS = 1 << 20  # Smaller matrices stay in the cache, and gain nothing.
USUAL_ROWS = 128


class PackedLinear(nn.Module):
    """`nn.Linear` would reorder its weights at every call. These are Inductor's own operators."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight, USUAL_ROWS)
        self.bias = linear.bias

    def forward(self, rows: Tensor) -> Tensor:
        multiply = torch.ops.mkldnn._linear_pointwise
        return multiply(rows.bfloat16(), self.packed, self.bias, "none", [], "")


def pack_linears(module: nn.Module) -> None:
    """Replace the large linear layers, in place. They can then neither train nor be saved."""
    for name, child in module.named_children():
        if type(child) is nn.Linear and child.weight.numel() >= MIN_WEIGHTS:
            setattr(module, name, PackedLinear(child))
        else:
            pack_linears(child)
