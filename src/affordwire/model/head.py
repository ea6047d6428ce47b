"""The affordance head (Eq. 3): a pyramid over four layers' tokens, conditioned on the instruction.

Feature maps keep their channels last: batch, view, row, column, channel.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

if TYPE_CHECKING:
    from jaxtyping import Float

TAPS = 4
LEAK = 0.1  # Labels are almost all zeros, which at a high rate can kill every plain ReLU for good.
BACKGROUND_LOGIT = -5.0  # About the mean of a label, so that training need not begin by finding it.


class AffordanceHead(nn.Module):
    """Turns hidden states into the feature r and into one heatmap for each view.

    Stages F0 to F3 work at 1/2, 1, 2 and 4 times the token grid, and read the taps from the last
    to the first. F1 gives r, and so also reads the two early taps, which hold the finer position.
    The heatmaps have `4 * upsample` pixels a token.
    """

    def __init__(
        self, hidden_width: int, instruction_width: int, width: int = 256, upsample: int = 4
    ) -> None:
        super().__init__()
        self.instruction = nn.Sequential(
            nn.LayerNorm(instruction_width), nn.Linear(instruction_width, width), nn.SiLU()
        )
        self.stages = nn.ModuleList(
            [
                Stage(hidden_width, width, channels=width, factor=1, coarser=None),
                Stage(hidden_width, width, channels=width, factor=1, coarser=width),
                Stage(hidden_width, width, channels=width // 2, factor=2, coarser=width),
                Stage(hidden_width, width, channels=width // 4, factor=4, coarser=width // 2),
            ]
        )
        self.early = EarlyReadout(2 * hidden_width, width, bias=False)
        self.output = LinearUpsample(width // 4, 1, upsample)
        nn.init.constant_(self.output.bias, BACKGROUND_LOGIT)

    def forward(
        self,
        taps: Sequence[Float[Tensor, "batch view row column hidden"]],
        instruction: Float[Tensor, "batch instruction"],
        decode: bool = True,
    ) -> tuple[
        Float[Tensor, "batch view row column width"], Float[Tensor, "batch view y x"] | None
    ]:
        """Return r, at unit magnitude, and the heatmaps' logits unless `decode` is off."""
        condition = self.instruction(instruction)[:, None, None, None]
        first, second, third, last = map(normalise, [*taps[:3], _halve(taps[3])])
        fused = self.stages[0](last, None, condition)
        fused = self.stages[1](third, fused, condition, self.early(torch.cat([first, second], -1)))
        feature = normalise(fused)
        if not decode:
            return feature, None
        fused = self.stages[2](second, fused, condition)
        fused = self.stages[3](first, fused, condition)
        return feature, self.output(F.leaky_relu(fused, LEAK)).squeeze(-1).float()


class Stage(nn.Module):
    """Reads one tap out onto this stage's grid, and fuses it with the coarser stage."""

    def __init__(
        self, hidden: int, condition: int, channels: int, factor: int, coarser: int | None
    ) -> None:
        super().__init__()
        self.readout = LinearUpsample(hidden, channels, factor)
        self.upsample = LinearUpsample(coarser, channels, 2) if coarser else None
        self.film = nn.Linear(condition, 4 * channels)
        self.mix = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(
        self, tap: Tensor, coarser: Tensor | None, condition: Tensor, early: Tensor | None = None
    ) -> Tensor:
        read_scale, read_shift, scale, shift = self.film(condition).chunk(4, dim=-1)
        fused = self.readout(tap) if early is None else self.readout(tap) + early
        fused = torch.addcmul(read_shift, fused, 1 + read_scale)
        if self.upsample is not None:
            fused = fused + self.upsample(coarser)[:, :, : fused.shape[2], : fused.shape[3]]
        activated = F.leaky_relu_(torch.addcmul(shift, fused, 1 + scale), LEAK)
        mixed = self.mix(activated.flatten(0, 1).permute(0, 3, 1, 2))
        return fused + mixed.permute(0, 2, 3, 1).reshape(fused.shape)


class EarlyReadout(nn.Linear):
    """Weights that were saved without this matrix load with zeros, and so act as they did."""

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        state.setdefault(f"{prefix}weight", torch.zeros_like(self.weight))
        super()._load_from_state_dict(state, prefix, *rest)


class LinearUpsample(nn.Linear):
    """Turns each cell into `factor` by `factor` cells: a transposed convolution as one matmul."""

    def __init__(self, before: int, after: int, factor: int) -> None:
        super().__init__(before, after * factor**2)
        self.factor = factor

    def forward(self, cells: Tensor) -> Tensor:
        blocks = super().forward(cells).unflatten(-1, (self.factor, self.factor, -1))
        return blocks.transpose(3, 4).flatten(4, 5).flatten(2, 3)


def normalise(cells: Tensor) -> Tensor:
    return F.layer_norm(cells, cells.shape[-1:])


def _halve(cells: Tensor) -> Tensor:
    pooled = F.avg_pool2d(cells.flatten(0, 1).permute(0, 3, 1, 2), 2, ceil_mode=True)
    return pooled.permute(0, 2, 3, 1).unflatten(0, cells.shape[:2])
