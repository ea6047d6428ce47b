"""From points to heatmaps (Eq. 2) and back. A point is (u, v), from 0 to 1 across the image."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from affordwire.model.shapes import WiringError

if TYPE_CHECKING:
    from jaxtyping import Float


def gaussian(
    points: Float[Tensor, "*n 2"], size: int | tuple[int, int], sigma: float
) -> Float[Tensor, "*n y x"]:
    """Eq. 2, on a square or on (height, width) pixels. `sigma` is a share of the image side.

    A point outside the image is drawn where it falls, and NaN gives an empty map.
    """

    def profile(centre: Tensor, length: int) -> Tensor:
        pixels = (torch.arange(length, device=points.device) + 0.5) / length
        exponent = -0.5 * ((pixels - centre) / sigma).square()
        # Products of the far tails would be denormal numbers, on which CPUs are slow.
        return torch.where(exponent > -20, exponent.exp(), 0)

    height, width = (size, size) if isinstance(size, int) else size
    across, down = profile(points[..., :1], width), profile(points[..., 1:], height)
    return down[..., :, None] * across[..., None, :]


def peaks(heatmaps: Any) -> Float[Tensor, "*n 2"]:
    """Where each heatmap is highest, to below a pixel. It is exact for a Gaussian.

    Args:
        heatmaps: A tensor or a NumPy array whose last two axes are y and x, of 3 pixels or more.

    Returns:
        For each heatmap its (u, v), from 0 to 1 across the image: u rightward and v downward.

    Raises:
        WiringError: If `heatmaps` has no such last two axes.
    """
    maps = torch.as_tensor(heatmaps).float()
    if maps.ndim < 2 or min(maps.shape[-2:]) < 3:
        raise WiringError(
            f"The heatmaps have shape {list(maps.shape)}. Give [..., y, x], of 3 pixels or more."
        )
    width = maps.shape[-1]
    best = maps.flatten(-2).argmax(-1, keepdim=True)
    row, column = best // width, best % width
    across = maps.take_along_dim(row[..., None], dim=-2).squeeze(-2)
    down = maps.take_along_dim(column[..., None], dim=-1).squeeze(-1)
    return torch.cat([_refine(across, column), _refine(down, row)], dim=-1)


def _refine(profile: Tensor, best: Tensor) -> Tensor:
    """The top of the parabola through the logarithms of three pixels around the best."""
    length = profile.shape[-1]
    middle = best.clamp(1, length - 2)
    around = middle + torch.arange(-1, 2, device=best.device)
    before, at, after = profile.gather(-1, around).clamp_min(1e-30).log().split(1, dim=-1)
    bend = 2 * at - before - after
    top = torch.where(bend > 0, middle + (after - before) / (2 * bend), best)
    return (top.clamp(best - 0.5, best + 0.5) + 0.5) / length
