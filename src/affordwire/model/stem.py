"""The convolutions with which `nano` turns an image into tokens."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

STRIDE = 16


class Stem(nn.Module):
    """Three convolutions that leave one token for each 16 by 16 pixels.

    With residual `blocks` after the last two, the instruction decides what the tokens look for.
    """

    def __init__(self, channels: int, width: int, blocks: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv2d(3, channels, 4, stride=4),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(2 * channels, width, 3, stride=2, padding=1),
        )
        for layer in self.convolutions:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        self.norm = nn.LayerNorm(width)
        self.fine = nn.ModuleList(Residual(2 * channels, width) for _ in range(blocks))
        self.coarse = nn.ModuleList(Residual(width, width) for _ in range(blocks))
        self.condition = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())
            if blocks
            else nn.Identity()
        )

    def forward(
        self,
        pixels: Float[Tensor, "batch view side side 3"],
        instruction: Float[Tensor, "batch width"],
    ) -> Float[Tensor, "batch view cell width"]:
        condition = self.condition(instruction)[:, None].expand(-1, pixels.shape[1], -1)
        *first, last = self.convolutions
        maps = pixels.flatten(0, 1).permute(0, 3, 1, 2)
        for layer in first:
            maps = layer(maps)
        for block in self.fine:
            maps = block(maps, condition.flatten(0, 1))
        maps = last(maps)
        for block in self.coarse:
            maps = block(maps, condition.flatten(0, 1))
        return self.norm(maps.permute(0, 2, 3, 1).flatten(1, 2)).unflatten(0, pixels.shape[:2])


class Residual(nn.Module):
    """A convolution whose output is scaled and shifted by the instruction (FiLM), and added."""

    def __init__(self, channels: int, condition: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.film = nn.Linear(condition, 2 * channels)

    def forward(self, maps: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.film(condition)[..., None, None].chunk(2, dim=1)
        return maps + F.relu_(torch.addcmul(shift, self.convolution(maps), 1 + scale))
