"""A layer of a Qwen3 or Llama decoder, with its stock weights under their stock names."""

from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from affordwire.model.layers import JointLinear, rotate


class DecoderBlock(nn.Module):
    """What the stock layer computes, in four matrix products where that takes seven."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        attention, mlp = stock.self_attn, stock.mlp
        self.self_attn, self.mlp = attention, mlp
        self.input_layernorm = stock.input_layernorm
        self.post_attention_layernorm = stock.post_attention_layernorm
        self.query_key_value = JointLinear(attention.q_proj, attention.k_proj, attention.v_proj)
        self.gate_up = JointLinear(mlp.gate_proj, mlp.up_proj)
        self.head_size = attention.head_dim
        self.query_heads = attention.config.num_attention_heads
        self.key_heads = attention.config.num_key_value_heads
        self.norms_heads = "q_norm" in dict(attention.named_children())

    def forward(
        self, tokens: Float[Tensor, "batch length width"], cos: Tensor, sin: Tensor
    ) -> Float[Tensor, "batch length width"]:
        tokens = tokens + self._attend(self.input_layernorm(tokens), cos, sin)
        gate, up = self.gate_up(self.post_attention_layernorm(tokens)).chunk(2, dim=-1)
        return tokens + self.mlp.down_proj(self.mlp.act_fn(gate) * up)

    def _attend(self, normed: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        heads = self.query_key_value(normed).unflatten(-1, (-1, self.head_size))
        pair, value = heads.split([self.query_heads + self.key_heads, self.key_heads], dim=2)
        pair = self._place(pair.float(), cos, sin).to(value.dtype)
        query, key = pair.split([self.query_heads, self.key_heads], dim=2)
        query, key, value = (part.transpose(1, 2) for part in (query, key, value))
        attended = F.scaled_dot_product_attention(
            query, key, value, is_causal=True, enable_gqa=True
        )
        return self.self_attn.o_proj(attended.transpose(1, 2).flatten(2))

    def _place(self, pair: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        """Rotate the queries and keys. Dividing by their norms last lets one kernel do it all."""
        if not self.norms_heads:
            return rotate(pair, cos, sin)
        of_query, of_key = self.self_attn.q_norm, self.self_attn.k_norm
        is_query = torch.arange(pair.shape[2], device=pair.device) < self.query_heads
        gain = torch.where(is_query[:, None], of_query.weight, of_key.weight)
        mean_square = pair.square().mean(-1, keepdim=True)
        return rotate(pair * gain, cos, sin) * torch.rsqrt(mean_square + of_query.variance_epsilon)
