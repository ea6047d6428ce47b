"""SmolVLM and SmolVLM2, with each view as one whole image: no tiles."""

from typing import Any

import torch
from torch import Tensor, nn

from affordwire.model.pretrained import Pretrained


class Smol(Pretrained):
    def __init__(self, stock: Any, description: dict[str, Any], image_size: int) -> None:
        grid = image_size // stock.config.vision_config.patch_size // stock.config.scale_factor
        super().__init__(stock.text_model, description, grid)
        tower = stock.vision_model
        self.patch_embedding = tower.embeddings.patch_embedding
        self.patch_places = tower.embeddings.position_embedding
        self.vision, self.vision_norm = tower.encoder.layers, tower.post_layernorm
        self.connector = stock.connector

    @staticmethod
    def fit(config: Any, image_size: int) -> int:
        """The one image size that the model takes."""
        return config.vision_config.image_size

    def rotary_positions(self, length: int) -> Tensor:
        return torch.arange(length)[None]

    def see(self, pixels: Tensor) -> list[Tensor]:
        patches = self.patch_embedding(pixels.permute(0, 3, 1, 2))
        tokens = patches.permute(0, 2, 3, 1).flatten(1, 2) + self.patch_places.weight
        for block in self.vision:
            tokens = self.run(block, tokens, None)
        return [self.connector(self.vision_norm(tokens))]

    def blocks(self) -> list[nn.Module]:
        return [*self.vision, *self.layers]
