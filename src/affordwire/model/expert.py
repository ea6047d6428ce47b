"""The layerwise flow-matching action expert (Eq. 1). Noise is at time 0 and actions at time 1.

The `draw` axis holds several noisy chunks for one observation, which share its keys and values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor, nn

from affordwire.model.config import ModelConfig
from affordwire.model.layers import JointLinear, attend, mlp, sinusoidal_embedding, split_heads

TIME_EMBEDDING_WIDTH = 64
FASTEST_STATE_WAVE = 16
"""Radians for each standard deviation of the data."""


@dataclass(frozen=True)
class Context:
    """What the expert reads of an observation, in the form that every flow step reuses."""

    keys_values: list[Float[Tensor, "batch length packed"]]
    mask: Bool[Tensor, "batch length"]
    start: Float[Tensor, "#batch 1 chunk width"]
    """What each action token starts from: its place in the chunk, and the robot's state."""


class Expert(nn.Module):
    def __init__(
        self, config: ModelConfig, hidden_width: int, depth: int, state_dim: int, action_dim: int
    ) -> None:
        super().__init__()
        width = config.expert_width
        self.flow_steps, self.noise_scale = config.flow_steps, config.noise_scale
        self.state_frequencies = config.state_frequencies
        self.projections = nn.ModuleList(Projection(hidden_width, width) for _ in range(depth))
        self.blocks: Any = nn.ModuleList(Block(config) for _ in range(depth))
        self.places = nn.Parameter(0.3 * torch.randn(1, 1, config.chunk, width))
        self.action_input = nn.Linear(action_dim, width)
        # One scale and one shift for each block's norm and for the last norm, in one matmul.
        self.norms = depth + config.output_norm
        self.timing = mlp(TIME_EMBEDDING_WIDTH, width, self.norms * 2 * width)
        self.output = mlp(width, width, action_dim)
        features = state_dim * (1 + 2 * config.state_frequencies)
        self.state_input = mlp(features, width, width) if features else None

    def project(self, hidden: Sequence[Tensor]) -> list[Float[Tensor, "batch length width"]]:
        """The paper's v_l, from each backbone layer's hidden states."""
        return [project(layer) for project, layer in zip(self.projections, hidden, strict=True)]

    def read(self, tokens: Sequence[Tensor], mask: Tensor, state: Tensor) -> Context:
        start: Tensor = self.places
        if self.state_frequencies:
            waves = sinusoidal_embedding(state, 2 * self.state_frequencies, FASTEST_STATE_WAVE)
            state = torch.cat([state, waves.flatten(1)], dim=1)
        if self.state_input is not None:
            start = start + self.state_input(state)[:, None, None]
        packed = [block.key_value(layer) for block, layer in zip(self.blocks, tokens, strict=True)]
        return Context(packed, mask, start)

    def loss(
        self,
        context: Context,
        actions: Float[Tensor, "batch chunk action"],
        noise: Float[Tensor, "batch draw chunk action"],
        time: Float[Tensor, "batch draw"],
    ) -> Float[Tensor, ""]:
        """Eq. 1."""
        target = actions[:, None] - noise
        noisy = noise + time[..., None, None] * target
        visible = _visible(context.mask, *noise.shape[1:3])
        return F.mse_loss(self.velocity(context, noisy, self.modulation(time), visible), target)

    def sample(
        self, context: Context, noise: Float[Tensor, "batch chunk action"]
    ) -> Float[Tensor, "batch chunk action"]:
        """Integrate the flow from noise to actions with Euler steps."""
        times = torch.arange(self.flow_steps, device=noise.device) / self.flow_steps
        visible = _visible(context.mask, 1, noise.shape[1])
        chunk = self.noise_scale * noise[:, None]
        for modulation in self.modulation(times[None]).split(1, dim=1):
            chunk = chunk + self.velocity(context, chunk, modulation, visible) / self.flow_steps
        return chunk[:, 0]

    def modulation(self, time: Tensor) -> Float[Tensor, "batch draw norm 2 width"]:
        packed = self.timing(sinusoidal_embedding(time, TIME_EMBEDDING_WIDTH, fastest=30))
        return packed.unflatten(-1, (self.norms, 2, -1))

    def velocity(
        self, context: Context, noisy: Tensor, modulation: Tensor, visible: Tensor
    ) -> Float[Tensor, "batch draw chunk action"]:
        tokens = self.action_input(noisy) + context.start
        timings = modulation.unbind(2)
        each, last = timings[: len(self.blocks)], timings[len(self.blocks) :]
        for block, packed, timing in zip(self.blocks, context.keys_values, each, strict=True):
            tokens = block(tokens, timing, packed, visible)
        return self.output(timed_norm(tokens, *last) if last else tokens).float()


class Projection(nn.Sequential):
    """W_l: gives tokens of unit magnitude at the start, which an active bridge's term matches."""

    def __init__(self, hidden_width: int, width: int) -> None:
        linear = nn.Linear(hidden_width, width)
        nn.init.kaiming_normal_(linear.weight, nonlinearity="linear")
        super().__init__(nn.LayerNorm(hidden_width), linear)

    def forward(self, hidden: Tensor) -> Tensor:  # torch.compile can skip an inherited `forward`.
        norm, linear = self
        return linear(norm(hidden))


class Block(nn.Module):
    """One attention, over a backbone layer's tokens and the chunk's own, and then an MLP."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, self.attention_size = config.expert_width, config.attention_size
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.query_key_value = JointLinear(self.query, self.key_value)
        self.output = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = mlp(width, config.expert_mlp, width)

    def forward(self, tokens: Tensor, timing: Tensor, context: Tensor, visible: Tensor) -> Tensor:
        normed = timed_norm(tokens, timing).flatten(1, 2)
        width = tokens.shape[-1]
        query, own = self.query_key_value(normed).split([width, 2 * width], dim=-1)
        (query,) = split_heads(query, 1, self.attention_size)
        packed = torch.cat([context, own], dim=1)
        key, value = split_heads(packed, 2, self.attention_size)
        tokens = tokens + self.output(attend(query, key, value, visible)).view_as(tokens)
        return tokens + self.mlp(self.mlp_norm(tokens))


def timed_norm(tokens: Tensor, timing: Float[Tensor, "batch draw 2 width"]) -> Tensor:
    scale, shift = timing.split(1, dim=2)
    return torch.addcmul(shift, F.layer_norm(tokens, tokens.shape[-1:]), 1 + scale)


def _visible(mask: Tensor, draws: int, chunk: int) -> Bool[Tensor, "batch 1 query key"]:
    """An action token sees the observation, less its padding, and the tokens of its own draw."""
    draw = torch.arange(draws * chunk, device=mask.device) // chunk
    own = (draw[:, None] == draw).expand(len(mask), -1, -1)
    return torch.cat([mask[:, None].expand(-1, len(draw), -1), own], dim=-1)[:, None]
