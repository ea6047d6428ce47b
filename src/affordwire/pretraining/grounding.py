"""The objective: visual tokens find every thing, and object queries find what the words name."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int, UInt8
from torch import Tensor, nn

from affordwire.model.backbone import Encoding
from affordwire.model.nano import Nano

NEAR = 0.03
"""Metres. Offsets are learnt as asinh(offset / NEAR), so small ones are learnt more finely."""


class Batch(NamedTuple):
    """Places are (u, v), and offsets are metres from the hand. NaN and a kind of -1 are nothing."""

    images: UInt8[Tensor, "batch view side side 3"]
    prompts: Int[Tensor, "batch text"]
    kinds: Int[Tensor, "batch thing"]
    places: Float[Tensor, "batch thing view 2"]
    named_places: Float[Tensor, "batch query view 2"]
    named_offsets: Float[Tensor, "batch query 3"]


class Grounding(nn.Module):
    """A backbone with two linear readouts, which are dropped after pretraining."""

    def __init__(self, backbone: Nano, kinds: int) -> None:
        super().__init__()
        self.backbone, self.queries = backbone, len(backbone.suffix)
        # For each query and each kind of thing: whether it is in this cell, and where in it.
        self.cells = nn.Linear(backbone.width, 3 * (self.queries + kinds))
        self.offsets = nn.Linear(backbone.width, 3)

    def forward(self, batch: Batch) -> Float[Tensor, ""]:
        """The loss. Later layers all have it, since the expert reads each of them."""
        seen = self._encode(batch)
        queries = torch.arange(self.queries, device=batch.kinds.device).expand(len(seen.mask), -1)
        channels = torch.cat([queries, self.queries + batch.kinds.clamp_min(0)], dim=1)
        places = torch.cat([batch.named_places, batch.places], dim=1)
        present = torch.cat([batch.named_offsets[..., 0].isfinite(), batch.kinds >= 0], dim=1)
        wanted = torch.asinh(batch.named_offsets / NEAR).nan_to_num()
        losses = []
        for layer in seen.hidden[(len(seen.hidden) - 1) // 2 :]:
            cells, offsets = self._read(layer, seen, channels)
            found = _place_loss(cells, places).mean(2)
            named = found[:, : self.queries] + (offsets - wanted).abs().sum(-1)
            things = found[:, self.queries :][present[:, self.queries :]]
            losses.append(named[present[:, : self.queries]].mean() + things.mean())
        return torch.stack(losses).mean()

    def locate(
        self, batch: Batch
    ) -> tuple[Float[Tensor, "batch query view 2"], Float[Tensor, "batch query 3"]]:
        """The places and the offsets of the things that the prompts name."""
        seen = self._encode(batch)
        queries = torch.arange(self.queries, device=batch.kinds.device).expand(len(seen.mask), -1)
        cells, offsets = self._read(seen.hidden[-1], seen, queries)
        grid, best = cells.shape[3], cells[..., 0].flatten(3).argmax(-1)
        within = cells.flatten(3, 4).take_along_dim(best[..., None, None], dim=3)[..., 0, 1:]
        corner = torch.stack([best % grid, best // grid], dim=-1)
        return (corner + 0.5 + within) / grid, NEAR * offsets.sinh()

    def _encode(self, batch: Batch) -> Encoding:
        return self.backbone(batch.images.float().mul_(2 / 255).sub_(1), batch.prompts)

    def _read(
        self, layer: Tensor, seen: Encoding, channels: Int[Tensor, "batch thing"]
    ) -> tuple[Float[Tensor, "batch thing view row column 3"], Float[Tensor, "batch query 3"]]:
        tokens = F.layer_norm(layer, layer.shape[-1:])
        samples = torch.arange(len(tokens), device=tokens.device)[:, None]
        positions = self.backbone.positions
        cells = self.cells(tokens[:, : positions.numel()]).unflatten(-1, (-1, 3))
        cells = cells.transpose(1, 2)[samples, channels].unflatten(2, positions.shape)
        last = seen.mask.sum(1, keepdim=True) + torch.arange(-self.queries, 0, device=layer.device)
        return cells.float(), self.offsets(tokens[samples, last]).float()


def _place_loss(
    cells: Float[Tensor, "batch thing view row column 3"],
    places: Float[Tensor, "batch thing view 2"],
) -> Float[Tensor, "batch thing view"]:
    """Cross-entropy over the cells and "out of the picture", and the error within the true cell."""
    grid = cells.shape[3]
    inside = ((places >= 0) & (places < 1)).all(-1)
    scaled = (places * grid).where(inside[..., None], 0)
    column, row = scaled.long().clamp_max(grid - 1).unbind(-1)
    cell, flat = row * grid + column, cells.flatten(3, 4)
    chances = F.pad(flat[..., 0], (0, 1)).log_softmax(-1)
    surprise = -chances.gather(-1, cell.where(inside, grid**2)[..., None])[..., 0]
    within = flat.take_along_dim(cell[..., None, None], dim=3)[..., 0, 1:]
    return surprise + 2 * inside * (within - (scaled.frac() - 0.5)).abs().sum(-1)
