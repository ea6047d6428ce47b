"""The recipe for any policy: a head behind a stop-gradient, and a bridge. It needs only torch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from affordwire.model.bridge import Bridge, Start, Topology, locate
from affordwire.model.head import TAPS, AffordanceHead
from affordwire.model.heatmap import gaussian

if TYPE_CHECKING:
    from jaxtyping import Float, Int


class Wired(NamedTuple):
    tokens: list[Tensor]
    """The tokens that were given, bridged."""
    feature: Tensor
    """The head's feature r: batch, view, row, column, channel."""
    heatmaps: Tensor | None
    """From 0 to 1: batch, view, y, x. None unless they were asked for."""
    loss: Tensor | None
    """Eq. 3's binary cross-entropy. None without targets."""


class AffordanceWiring(nn.Module):
    """An affordance head and its bridge. The defaults are the paper's Res-Active.

    Args:
        hidden_width: Of the backbone's hidden states.
        token_width: Of the tokens that the action decoder reads.
        instruction_width: Of the pooled instruction embedding, if not `hidden_width`.
        head_width: Channels of the feature r.
        upsample: A heatmap has four times this many pixels for each token, each way.
        sigma: Of the label's Gaussian, as a share of the image side.
    """

    def __init__(
        self,
        hidden_width: int,
        token_width: int,
        instruction_width: int | None = None,
        *,
        topology: Topology = "residual",
        start: Start = "active",
        stop_gradient: bool = True,
        head_width: int = 256,
        upsample: int = 4,
        sigma: float = 0.03,
    ) -> None:
        super().__init__()
        self.head = AffordanceHead(
            hidden_width, instruction_width or hidden_width, head_width, upsample
        )
        self.bridge = Bridge(token_width, head_width, topology, start)
        self.stop_gradient, self.sigma = stop_gradient, sigma
        self.silenced = False

    def forward(
        self,
        hidden: Sequence[Float[Tensor, "batch length hidden"]],
        positions: Int[Tensor, "*batch view row column"],
        instruction: Float[Tensor, "batch instruction"],
        tokens: Sequence[Float[Tensor, "batch length width"]],
        targets: Float[Tensor, "batch view 2"] | None = None,
        heatmaps: bool = False,
    ) -> Wired:
        """Bridge `tokens`, and give the loss for `targets` and the heatmaps if they are wanted.

        Args:
            hidden: The output of every backbone layer. Four evenly spaced ones are tapped.
            positions: Where each view's tokens lie in the sequence, as their grid. With a batch
                axis, each sample has its own.
            instruction: The mean of the instruction's token embeddings.
            tokens: What the action decoder reads: one sequence for each layer that it reads.
            targets: Each view's label as (u, v) from 0 to 1, or NaN where there is none.
        """
        tapped = [hidden[((tap + 1) * len(hidden) - 1) // TAPS] for tap in range(TAPS)]
        if self.stop_gradient:
            tapped, instruction = [layer.detach() for layer in tapped], instruction.detach()
        places = locate(positions, tapped[0])
        feature, logits = self.head(
            [layer[places] for layer in tapped], instruction, heatmaps or targets is not None
        )
        carried = torch.zeros_like(feature) if self.silenced else feature
        loss = None
        if targets is not None:
            labels = gaussian(targets.float(), logits.shape[-2:], self.sigma)
            loss = F.binary_cross_entropy_with_logits(logits, labels)
        bridged = self.bridge(tokens, carried, positions)
        return Wired(bridged, feature, logits.sigmoid() if heatmaps else None, loss)

    @contextmanager
    def zero_bridge(self) -> Iterator[None]:
        """The paper's second probe: the head still runs, but the bridge carries zeros."""
        before, self.silenced = self.silenced, True
        try:
            yield
        finally:
            self.silenced = before
