"""A vision-language transformer small enough to train from scratch on a laptop's CPU."""

import math
import re
import zlib

import torch
from torch import Tensor, nn

from affordwire.embodiment import Embodiment
from affordwire.model.backbone import MAX_TOKENS, Backbone
from affordwire.model.config import ModelConfig
from affordwire.model.layers import attend, mlp, sinusoidal_embedding, split_heads
from affordwire.model.stem import STRIDE, Stem

# There is no vocabulary. A word's hash picks two rows of the table, and it is embedded as their
# sum, so two words share an embedding only once in 130,000 pairs.
ROWS = 512


class Nano(Backbone):
    """Image tokens see one another. Each word sees the images and the words up to itself."""

    def __init__(self, config: ModelConfig, embodiment: Embodiment) -> None:
        super().__init__()
        size = config.nano
        self.width, self.depth = size.nano_width, size.nano_layers
        grid = config.image_size // STRIDE
        self.stem = Stem(size.stem_width, self.width, size.stem_blocks)
        self.suffix = [(ROWS + query) * ROWS for query in range(size.object_queries)]
        self.words = nn.Embedding(ROWS + len(self.suffix), self.width)
        nn.init.normal_(self.words.weight, std=0.5)
        self.word_places = nn.Parameter(
            0.2 * torch.randn(MAX_TOKENS + len(self.suffix), self.width)
        )
        # Every wiring has a row for the oracle's view, so that a seed gives all the same weights.
        self.cell_places = nn.Parameter(
            _grid_embedding(grid, self.width)
            + 0.3 * torch.randn(len(embodiment.cameras) + 1, 1, self.width)
        )
        self.layers = nn.ModuleList(
            Block(self.width, config.attention_size) for _ in range(self.depth)
        )
        positions = torch.arange(config.views(embodiment) * grid**2).view(-1, grid, grid)
        self.register_buffer("positions", positions, persistent=False)

    def tokenize(self, instruction: str) -> list[int]:
        words = re.findall(r"[^\W_]+", instruction.lower())
        return [zlib.crc32(word.encode()) % ROWS**2 for word in words]

    def embed(self, tokens: Tensor) -> Tensor:
        return self.words(tokens // ROWS) + self.words(tokens % ROWS)

    def encode(self, pixels: Tensor, text: Tensor, instruction: Tensor) -> list[Tensor]:
        cells = self.stem(pixels, instruction) + self.cell_places[: pixels.shape[1]]
        cells = cells.flatten(1, 2)
        tokens = torch.cat([cells, text + self.word_places[: text.shape[1]]], dim=1)
        order = torch.arange(tokens.shape[1], device=tokens.device)
        visible = order <= order.clamp_min(cells.shape[1] - 1)[:, None]
        hidden = []
        for layer in self.layers:
            tokens = self.run(layer, tokens, visible)
            hidden.append(tokens)
        return hidden

    def blocks(self) -> list[nn.Module]:
        return [self.stem, *self.layers]


class Block(nn.Module):
    def __init__(self, width: int, attention_size: int) -> None:
        super().__init__()
        self.attention_size = attention_size
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width, bias=False)
        self.output = nn.Linear(width, width)
        self.mlp = mlp(width, 2 * width, width)

    def forward(self, tokens: Tensor, visible: Tensor) -> Tensor:
        packed = self.query_key_value(self.attention_norm(tokens))
        query, key, value = split_heads(packed, 3, self.attention_size)
        tokens = tokens + self.output(attend(query, key, value, visible))
        return tokens + self.mlp(self.mlp_norm(tokens))


def _grid_embedding(grid: int, width: int) -> Tensor:
    """A smooth code for each cell's place, so that attention can read a position from the start."""
    # Once transformers has loaded a model, `linspace` no longer follows `with torch.device(...)`.
    places = torch.linspace(-1, 1, grid, device=torch.get_default_device())
    axis = sinusoidal_embedding(places, width // 2, fastest=max(math.pi * grid / 2, 1))
    return torch.cat([axis.repeat_interleave(grid, dim=0), axis.repeat(grid, 1)], dim=-1)
