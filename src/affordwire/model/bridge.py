"""The bridge (Eqs. 5 and 6): one matrix that writes the head's feature into the visual tokens."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from affordwire.model.shapes import WiringError

if TYPE_CHECKING:
    from jaxtyping import Float, Int

Topology = Literal["residual", "concat"]
Start = Literal["active", "lazy"]


class Bridge(nn.Module):
    """W_aff, shared by all layers. A lazy bridge starts as the identity on the tokens."""

    def __init__(
        self,
        token_width: int,
        feature_width: int,
        topology: Topology = "residual",
        start: Start = "active",
        scale: float = 1.0,
    ) -> None:
        super().__init__()
        if topology not in ("residual", "concat") or start not in ("active", "lazy"):
            raise WiringError(
                f"A bridge is residual or concat, and active or lazy, not {topology} and {start}."
            )
        # The columns of W that multiply the tokens. A residual bridge has none.
        self.token_columns = token_width if topology == "concat" else 0
        self.weight = nn.Parameter(torch.zeros(token_width, self.token_columns + feature_width))
        if start == "active":
            nn.init.kaiming_normal_(self.weight, nonlinearity="linear")
            self.weight.detach()[:, self.token_columns :] *= scale
        elif topology == "concat":
            nn.init.eye_(self.weight[:, :token_width])

    def forward(
        self,
        tokens: Sequence[Float[Tensor, "batch length width"]],
        feature: Float[Tensor, "batch view row column feature"],
        positions: Int[Tensor, "*batch view row column"],
    ) -> list[Float[Tensor, "batch length width"]]:
        """Each layer's tokens, with those at `positions` bridged and the others untouched."""
        places = locate(positions, tokens[0])
        term = self._feature_term(feature).to(tokens[0].dtype)
        term = torch.zeros_like(tokens[0]).index_put(places, term)
        if not self.token_columns:
            return [layer + term for layer in tokens]  # Eq. 5
        visual = torch.zeros_like(term[..., :1], dtype=torch.bool)
        visual = visual.index_put(places, visual.new_ones(()))
        # Eq. 6
        return [torch.where(visual, self._token_term(layer) + term, layer) for layer in tokens]

    def ratio(self, tokens: Sequence[Tensor], feature: Tensor, positions: Tensor) -> Tensor:
        """For each sample, the feature's term over the tokens' own path: the mean of the layers."""
        places = locate(positions, tokens[0])
        parts = [self._feature_term(feature)]
        parts += [self._token_term(layer[places]) for layer in tokens]
        sizes = torch.stack([part.flatten(1).float().norm(dim=1) for part in parts])
        return (sizes[0] / sizes[1:]).mean(0)

    # W [v | r] is computed as W_v v + W_r r, because the second term is the same at every layer.
    def _token_term(self, tokens: Tensor) -> Tensor:
        if not self.token_columns:
            return tokens
        return F.linear(tokens, self.weight[:, : self.token_columns])

    def _feature_term(self, feature: Tensor) -> Tensor:
        return F.linear(feature, self.weight[:, self.token_columns :])


def locate(positions: Tensor, sequence: Tensor) -> tuple[Tensor, Tensor]:
    """The index that picks each sample's visual tokens out of a batch of sequences."""
    return torch.arange(len(sequence), device=sequence.device)[:, None, None, None], positions
