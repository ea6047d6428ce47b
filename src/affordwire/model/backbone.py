"""What every backbone does: two views and an instruction in, each layer's hidden states out.

A sequence is a fixed prefix that holds the images, then the instruction and a fixed suffix, then
padding. Attention is causal from the instruction on, so padding needs no mask in the backbone, and
all samples share their positions.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from affordwire.errors import AffordwireError

PADDING = -1
MAX_CHARACTERS = 2000
MAX_TOKENS = 128


@dataclass(frozen=True)
class Encoding:
    hidden: list[Float[Tensor, "batch length width"]]
    """The output of each layer."""
    mask: Bool[Tensor, "batch length"]
    """False at padding."""
    instruction: Float[Tensor, "batch width"]
    """The mean of the instruction's token embeddings."""


class Backbone(nn.Module, ABC):
    width: int
    depth: int
    positions: Int[Tensor, "view row column"]
    """Where each view's tokens lie in the sequence."""
    suffix: Sequence[int] = ()
    """Tokens that follow the instruction."""
    description: dict[str, Any] | None = None
    """What a checkpoint needs, beyond `ModelConfig` and the weights, to build this again."""
    recompute = False
    """Whether to recompute each block's activations in the backward pass."""

    @abstractmethod
    def tokenize(self, instruction: str) -> list[int]: ...

    @abstractmethod
    def embed(self, tokens: Int[Tensor, "batch text"]) -> Float[Tensor, "batch embedded width"]:
        """The embeddings that `encode` takes. Those of `tokens` come last."""

    @abstractmethod
    def encode(
        self,
        pixels: Float[Tensor, "batch view side side 3"],
        text: Float[Tensor, "batch embedded width"],
        instruction: Float[Tensor, "batch width"],
    ) -> list[Float[Tensor, "batch length width"]]: ...

    @abstractmethod
    def blocks(self) -> list[nn.Module]:
        """The repeated modules: the units of sharding, compilation and recomputation."""

    def prompts(self, instructions: Sequence[str], multiple: int = 1) -> Int[Tensor, "batch text"]:
        """The tokens after the images, padded to one length, which is a multiple of `multiple`."""
        rows = {text: [*self._checked(text), *self.suffix] for text in set(instructions)}
        length = -(-max(map(len, rows.values())) // multiple) * multiple
        return torch.tensor(
            [rows[text] + [PADDING] * (length - len(rows[text])) for text in instructions]
        )

    def forward(
        self, pixels: Float[Tensor, "batch view side side 3"], prompts: Int[Tensor, "batch text"]
    ) -> Encoding:
        """Encode pixels that range from -1 to 1."""
        text = self.embed(prompts.clamp_min(0))
        real = prompts != PADDING
        count = real.sum(1, keepdim=True) - len(self.suffix)
        words = torch.arange(prompts.shape[1], device=prompts.device) < count
        pooled = (text[:, -prompts.shape[1] :] * words[..., None]).sum(1) / count
        hidden = self.encode(pixels, text, pooled)
        mask = F.pad(real, (hidden[0].shape[1] - prompts.shape[1], 0), value=True)
        return Encoding(hidden, mask, pooled)

    def run(self, block: nn.Module, tokens: Tensor, *arguments: Any) -> Tensor:
        """Apply a block. In mixed-precision training the residual stream is bf16, to save time."""
        device = tokens.device.type
        if self.training and device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
            tokens = tokens.to(torch.get_autocast_dtype(device))
        if self.recompute and torch.is_grad_enabled():
            return checkpoint(
                block, tokens, *arguments, use_reentrant=False, preserve_rng_state=False
            )
        return block(tokens, *arguments)

    def _checked(self, instruction: str) -> list[int]:
        tokens = self.tokenize(instruction.strip()) if len(instruction) <= MAX_CHARACTERS else []
        if not 0 < len(tokens) <= MAX_TOKENS:
            raise AffordwireError(
                f"The instruction {instruction[:60]!r} is empty or too long. Give 1 to "
                f"{MAX_TOKENS} tokens, in at most {MAX_CHARACTERS} characters."
            )
        return tokens
