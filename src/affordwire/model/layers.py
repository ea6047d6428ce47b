"""Small pieces that the backbones and the expert share."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

MANY_QUERIES = 16
VECTOR_LANES = 32


class JointLinear(nn.Module):
    """Linear layers that read one input, as one matrix product. Their owner keeps their weights."""

    def __init__(self, *parts: nn.Linear) -> None:
        super().__init__()
        self.parts = parts

    def forward(self, rows: Tensor) -> Tensor:
        return F.linear(rows, *self._joined())

    def merged(self) -> nn.Linear:
        """A plain layer with the joined weights, of which the parts' weights become views."""
        weight, bias = self._joined()
        sizes = [part.out_features for part in self.parts]
        for part, rows in zip(self.parts, weight.split(sizes), strict=True):
            part.weight.data = rows
        linear = nn.Linear(weight.shape[1], len(weight), bias=False, device="meta")
        linear.weight = nn.Parameter(weight, requires_grad=False)
        if bias is not None:
            linear.bias = nn.Parameter(bias, requires_grad=False)
        return linear

    def _joined(self) -> tuple[Tensor, Tensor | None]:
        weight = torch.cat(tuple(part.weight for part in self.parts))
        if all(part.bias is None for part in self.parts):
            return weight, None
        biases: list[Tensor] = [
            weight.new_zeros(p.out_features) if p.bias is None else p.bias for p in self.parts
        ]
        return weight, torch.cat(biases)


def merge_joint_linears(network: nn.Module) -> None:
    """Join the weights once and for all, in place. The network can then no longer train."""
    for owner in list(network.modules()):
        for name, child in owner.named_children():
            if isinstance(child, JointLinear):
                setattr(owner, name, child.merged())


def round_weights(network: nn.Module) -> None:
    """Round to bf16, in place, the weights that autocast would round at every call."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Conv2d):
            module.bfloat16()


def rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """The rotary embedding, which pairs each half of a head with the other. See `signed`."""
    swapped = heads.roll(heads.shape[-1] // 2, dims=-1)
    return torch.addcmul(heads * cos.to(heads.dtype), swapped, sin.to(heads.dtype))


def signed(sin: Tensor) -> Tensor:
    """A stock table of sines with its first half negated, as `rotate` takes it."""
    first, second = sin.chunk(2, dim=-1)
    return torch.cat([-first, second], dim=-1)


def split_heads(packed: Tensor, parts: int, size: int) -> tuple[Tensor, ...]:
    """Split a projection's output into `parts` tensors shaped batch, head, length, size."""
    return tuple(part.transpose(1, 2) for part in packed.unflatten(-1, (parts, -1, size)).unbind(2))


def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> Float[Tensor, "batch length width"]:
    """Attention over heads shaped batch, head, length, size. `mask` is True where it may look."""
    if query.is_cpu and query.dtype == torch.bfloat16 and query.shape[2] >= MANY_QUERIES:
        attended = _attend_in_steps(query, key, value, mask)
    else:
        attended = F.scaled_dot_product_attention(query, key, value, mask)
    return attended.transpose(1, 2).flatten(2)


def _attend_in_steps(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """PyTorch's fused CPU kernel takes up to six times as long in bf16."""
    keys = key.shape[2]
    spare = -keys % VECTOR_LANES  # Softmax takes twice as long on rows that end within a vector.
    key, value = (F.pad(part, (0, 0, 0, spare)).contiguous() for part in (key, value))
    mask = key.new_ones(keys, dtype=torch.bool) if mask is None else mask
    scores = (query * query.shape[-1] ** -0.5).contiguous() @ key.mT
    scores += torch.where(F.pad(mask, (0, spare)), 0, -math.inf).to(scores.dtype)
    return scores.softmax(-1) @ value


def mlp(before: int, hidden: int, after: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(before, hidden), nn.GELU(), nn.Linear(hidden, after))


def sinusoidal_embedding(
    values: Float[Tensor, "*n"], width: int, fastest: float
) -> Float[Tensor, "*n width"]:
    """Sines and cosines of `values`, at rates from one radian a unit up to `fastest`."""
    rates = torch.linspace(0, math.log(fastest), width // 2, device=values.device).exp()
    angles = values[..., None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=-1)
