"""Small pieces that the backbones and the expert share."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

MANY_QUERIES = 16


def split_heads(packed: Tensor, parts: int, size: int) -> tuple[Tensor, ...]:
    """Split a projection's output into `parts` tensors shaped batch, head, length, size."""
    return tuple(part.transpose(1, 2) for part in packed.unflatten(-1, (parts, -1, size)).unbind(2))


def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> Float[Tensor, "batch length width"]:
    if query.is_cpu and query.dtype == torch.bfloat16 and query.shape[2] >= MANY_QUERIES:
        # PyTorch's fused CPU kernel takes up to three times as long in bf16.
        scores = (query * query.shape[-1] ** -0.5).contiguous() @ key.contiguous().mT
        if mask is not None:
            scores += torch.where(mask, 0, -math.inf).to(scores.dtype)
        attended = scores.softmax(-1) @ value.contiguous()
    else:
        attended = F.scaled_dot_product_attention(query, key, value, mask)
    return attended.transpose(1, 2).flatten(2)


def mlp(before: int, hidden: int, after: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(before, hidden), nn.GELU(), nn.Linear(hidden, after))


def sinusoidal_embedding(
    values: Float[Tensor, "*n"], width: int, fastest: float
) -> Float[Tensor, "*n width"]:
    """Sines and cosines of `values`, at rates from one radian a unit up to `fastest`."""
    rates = torch.linspace(0, math.log(fastest), width // 2, device=values.device).exp()
    angles = values[..., None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=-1)
