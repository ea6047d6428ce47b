"""The baseline: our weights, computed the way StarVLA's QwenPI_v3 computes its own.

That is the stock processor and the stock forward with its language-model head, a prompt 30 tokens
longer, 32 learned tokens in the expert, and keys and values made anew for each flow step and each
noise draw. It has no affordance head, so it does less than ours there.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from affordwire.conventions import ACTION_DIM
from affordwire.model.expert import Expert, timed_norm
from affordwire.model.layers import split_heads

LEARNED_TOKENS = 32
EXTRA_PROMPT = " the" * 30  # As long as StarVLA's request for bounding boxes.
FRAME_SIDE = 224  # StarVLA's frames, which Qwen's processor scales back up to 256.


class Baseline(nn.Module):
    def __init__(self, stock: Any, processor: Any, expert: Expert) -> None:
        super().__init__()
        self.stock, self.processor, self.expert = stock, processor, expert
        self.learned = nn.Parameter(torch.randn(1, 1, LEARNED_TOKENS, expert.places.shape[-1]))

    def observe(self, frames: Sequence[Sequence[Image.Image]], instruction: str) -> Any:
        text = {"type": "text", "text": instruction + EXTRA_PROMPT}
        turns = [
            [{"role": "user", "content": [*({"type": "image", "image": v} for v in views), text]}]
            for views in frames
        ]
        inputs = self.processor.apply_chat_template(
            turns, tokenize=True, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        ).to(self.learned.device)
        hidden = self.stock(**inputs, output_hidden_states=True).hidden_states
        return self.expert.project(hidden[1:]), inputs["attention_mask"].bool()[:, None, None]

    def velocity(self, layers: list[Tensor], mask: Tensor, noisy: Tensor, time: Tensor) -> Tensor:
        expert = self.expert
        actions = expert.action_input(noisy[:, None]) + expert.places
        tokens = torch.cat([self.learned.expand(len(noisy), -1, -1, -1), actions], dim=2)
        *each, last = expert.modulation(time[:, None]).unbind(2)
        for block, layer, timing in zip(expert.blocks, layers, each, strict=True):
            size = block.attention_size
            (query,) = split_heads(block.query(timed_norm(tokens, timing)[:, 0]), 1, size)
            key, value = split_heads(block.key_value(layer), 2, size)
            attended = F.scaled_dot_product_attention(query, key, value, mask)
            tokens = tokens + block.output(attended.transpose(1, 2).flatten(2))[:, None]
            tokens = tokens + block.mlp(block.mlp_norm(tokens))
        return expert.output(timed_norm(tokens, last))[:, 0, LEARNED_TOKENS:]

    @torch.inference_mode()
    def act(self, views: Sequence[Image.Image], instruction: str) -> np.ndarray:
        layers, mask = self.observe([views], instruction)
        device, steps = self.learned.device, self.expert.flow_steps
        chunk = torch.randn(1, self.expert.places.shape[2], ACTION_DIM, device=device)
        for step in range(steps):
            time = torch.full((1,), step / steps, device=device)
            chunk = chunk + self.velocity(layers, mask, chunk, time) / steps
        return chunk.float().cpu().numpy()

    def forward(
        self, frames: Sequence[Sequence[Image.Image]], instruction: str, actions: Tensor, draws: int
    ) -> Tensor:
        layers, mask = self.observe(frames, instruction)
        layers = [layer.repeat(draws, 1, 1) for layer in layers]
        actions = actions.repeat(draws, 1, 1)
        noise, time = torch.randn_like(actions), torch.rand(len(actions), device=actions.device)
        noisy = torch.lerp(noise, actions, time[:, None, None])
        velocity = self.velocity(layers, mask.repeat(draws, 1, 1, 1), noisy, time)
        return F.mse_loss(velocity.float(), actions - noise)


def as_frames(images: np.ndarray) -> list[Image.Image]:
    return [Image.fromarray(view).resize((FRAME_SIDE, FRAME_SIDE)) for view in images]
