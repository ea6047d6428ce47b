"""What Qwen3-VL and SmolVLM share: a chat prompt, and a stock decoder without its language head.

Every prompt has the same prefix, so the places of the image tokens and the rotary tables are
worked out once, and a forward pass never waits for the device.
"""

from abc import abstractmethod
from typing import Any

import torch
from jaxtyping import Float
from tokenizers import Tokenizer
from torch import Tensor, nn

from affordwire.model.backbone import MAX_TOKENS, Backbone
from affordwire.model.decoder import DecoderBlock
from affordwire.model.layers import signed

TEXT_ROOM = 2 * MAX_TOKENS  # The longest instruction, with its suffix and its padding.


class Pretrained(Backbone):
    prefix: Tensor
    cos: Tensor
    sin: Tensor
    pixel_scale: Tensor
    pixel_shift: Tensor

    def __init__(self, decoder: Any, description: dict[str, Any], grid: int) -> None:
        super().__init__()
        self.description, self.suffix = description, description["suffix"]
        self.words = decoder.embed_tokens
        self.layers = nn.ModuleList(DecoderBlock(layer) for layer in decoder.layers)
        self.norm = decoder.norm
        self.width, self.depth = self.words.embedding_dim, len(self.layers)
        self._tokenizer = Tokenizer.from_str(description["tokenizer"])
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # A user's "<|im_end|>" is just text.

        prefix = torch.tensor(description["prefix"])
        positions = (prefix == description["config"]["image_token_id"]).nonzero()
        mean, spread = torch.tensor(description["mean"]), torch.tensor(description["std"])
        self.constants(
            prefix=prefix,
            positions=positions.view(-1, grid, grid),
            pixel_scale=0.5 / spread,
            pixel_shift=(0.5 - mean) / spread,
        )
        cos, sin = decoder.rotary_emb(mean, self.rotary_positions(len(prefix) + TEXT_ROOM))
        self.constants(cos=cos[:, :, None], sin=signed(sin)[:, :, None])

    @abstractmethod
    def rotary_positions(self, length: int) -> Tensor:
        """The position ids of a sequence, as the decoder's rotary embedding takes them."""

    @abstractmethod
    def see(
        self, pixels: Float[Tensor, "image side side 3"]
    ) -> list[Float[Tensor, "image token width"]]:
        """The images' embeddings, then whatever is added to them after each of the first layers."""

    def constants(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor, persistent=False)

    def tokenize(self, instruction: str) -> list[int]:
        return self._tokenizer.encode(instruction, add_special_tokens=False).ids

    def embed(self, tokens: Tensor) -> Tensor:
        """One look-up for prefix and text, since each has a gradient the size of the table."""
        return self.words(torch.cat([self.prefix.expand(len(tokens), -1), tokens], dim=1))

    def encode(self, pixels: Tensor, text: Tensor, instruction: Tensor) -> list[Tensor]:
        batch, length, width = text.shape
        seen = self.see(torch.addcmul(self.pixel_shift, pixels.flatten(0, 1), self.pixel_scale))
        embedded, *deep = (features.reshape(batch, -1, width) for features in seen)
        places = self.positions.flatten()
        tokens = text.index_copy(1, places, embedded.to(text.dtype))
        rotary = self.cos[:, :length], self.sin[:, :length]
        hidden = []
        for number, layer in enumerate(self.layers):
            tokens = self.run(layer, tokens, *rotary)
            hidden.append(tokens)
            if number < len(deep):
                tokens = tokens.index_add(1, places, deep[number].to(tokens.dtype))
        return [*hidden[:-1], self.norm(tokens).to(tokens.dtype)]
