"""The recipe for any policy: a head behind a stop-gradient, and a bridge. It needs only torch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from affordwire.model.bridge import Bridge, Start, Topology, locate
from affordwire.model.head import TAPS, AffordanceHead
from affordwire.model.heatmap import gaussian
from affordwire.model.shapes import WiringError, require_layers, require_shape

if TYPE_CHECKING:
    from jaxtyping import Float, Int


class Wired(NamedTuple):
    """What `AffordanceWiring` returns."""

    tokens: list[Tensor]
    """The tokens that were given, bridged."""
    feature: Tensor
    """The head's feature r: batch, view, row, column, channel."""
    heatmaps: Tensor | None
    """From 0 to 1: batch, view, y, x. None unless they were asked for."""
    loss: Tensor | None
    """Eq. 3's binary cross-entropy, as a mean over the whole batch. None without targets."""


class AffordanceWiring(nn.Module):
    """An affordance head and its bridge. The defaults are the paper's Res-Active.

    Args:
        hidden_width: Width of the backbone's hidden states.
        token_width: Width of the tokens that the action decoder reads.
        instruction_width: Width of the pooled instruction embedding, if not `hidden_width`.
        topology: `residual` adds the head's feature to each visual token (Eq. 5). `concat` maps
            the token and the feature together to a new token (Eq. 6).
        start: An `active` bridge starts with Kaiming weights. A `lazy` one starts by leaving the
            tokens unchanged.
        scale: Multiplies the weights for the feature that an `active` bridge starts with.
        stop_gradient: Keep the head's gradients out of the backbone.
        head_width: Channels of the feature r, a multiple of 4.
        upsample: A heatmap has four times this many pixels for each token, each way.
        sigma: Standard deviation of the label's Gaussian, as a share of the image side.

    Attributes:
        head: The `AffordanceHead`. Clip its gradient apart from that of the rest of the policy.
        bridge: The `Bridge`.

    Raises:
        WiringError: If a setting is out of range. It is an `AffordwireError` and a `ValueError`.
    """

    def __init__(
        self,
        hidden_width: int,
        token_width: int,
        instruction_width: int | None = None,
        *,
        topology: Topology = "residual",
        start: Start = "active",
        scale: float = 1.0,
        stop_gradient: bool = True,
        head_width: int = 256,
        upsample: int = 4,
        sigma: float = 0.03,
    ) -> None:
        super().__init__()
        self.hidden_width, self.token_width = hidden_width, token_width
        self.instruction_width = instruction_width or hidden_width
        widths = hidden_width, token_width, self.instruction_width, head_width
        if min(*widths, upsample) < 1 or head_width % 4 or not 0 < sigma < 1:
            raise WiringError(
                "Give widths and an upsample of 1 or more, a head_width that is a multiple of 4, "
                f"and a sigma between 0 and 1. These are {widths}, {upsample} and {sigma}."
            )
        if not 0 <= scale < math.inf:
            raise WiringError(f"scale is {scale}. Give a finite value of 0 or more.")
        self.head = AffordanceHead(hidden_width, self.instruction_width, head_width, upsample)
        self.bridge = Bridge(token_width, head_width, topology, start, scale)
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
            targets: Each view's label as (u, v) from 0 to 1, or NaN. A view with NaN, whose target
                is behind the camera, is taught an empty map. A sample with NaN in every view has
                no label, and adds nothing to the loss.
            heatmaps: Also return the heatmaps.

        Raises:
            WiringError: If a shape does not fit the other arguments or this module's widths.
        """
        self._check(hidden, positions, instruction, tokens, targets)
        tapped = [hidden[((tap + 1) * len(hidden) - 1) // TAPS] for tap in range(TAPS)]
        if self.stop_gradient:
            tapped, instruction = [layer.detach() for layer in tapped], instruction.detach()
        places = locate(positions, tapped[0])
        feature, logits = self.head(
            [layer[places] for layer in tapped], instruction, heatmaps or targets is not None
        )
        carried = torch.zeros_like(feature) if self.silenced else feature
        loss = None if targets is None else self._loss(logits, targets)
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

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Samples without a label still count in the mean, so a batch can be split in any way."""
        labels = gaussian(targets.float(), (logits.shape[-2], logits.shape[-1]), self.sigma)
        labelled = targets.isfinite().all(dim=-1).any(dim=-1)
        weight = labelled.to(logits.dtype)[:, None, None, None]
        return F.binary_cross_entropy_with_logits(logits, labels, weight)

    def _check(
        self,
        hidden: Sequence[Tensor],
        positions: Tensor,
        instruction: Tensor,
        tokens: Sequence[Tensor],
        targets: Tensor | None,
    ) -> None:
        """Look only at shapes and types, which needs nothing from the device."""
        require_layers("hidden", hidden, batch=None, length=None, hidden_width=self.hidden_width)
        batch = len(hidden[0])
        require_layers("tokens", tokens, batch=batch, length=None, token_width=self.token_width)
        require_shape(
            "instruction", instruction, batch=batch, instruction_width=self.instruction_width
        )
        leading = {"batch": batch} if positions.ndim > 3 and len(positions) > 1 else {}
        grid = positions[0] if positions.ndim > 3 and not leading else positions
        require_shape("positions", grid, **leading, view=None, row=None, column=None)
        if positions.dtype not in (torch.int32, torch.int64):
            raise WiringError(f"positions is {positions.dtype}. Give indices into the sequence.")
        views, rows, columns = positions.shape[-3:]
        length = min(hidden[0].shape[1], tokens[0].shape[1])
        if views * rows * columns > length:
            raise WiringError(
                f"positions has {views * rows * columns} visual tokens, in a sequence of {length}."
            )
        if targets is not None:
            require_shape("targets", targets, batch=batch, view=views, uv=2)
