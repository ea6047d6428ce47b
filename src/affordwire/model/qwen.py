"""Qwen3-VL. Its vision tower runs here on a batch of equal images, not on one image at a time."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.models.qwen3_vl.modeling_qwen3_vl import Qwen3VLVisionRotaryEmbedding

from affordwire.model.layers import attend, rotate, signed
from affordwire.model.pretrained import Pretrained


class Qwen(Pretrained):
    patch_cos: Tensor
    patch_sin: Tensor

    def __init__(self, stock: Any, description: dict[str, Any], image_size: int) -> None:
        tower, config = stock.visual, stock.config.vision_config
        self.patch, self.merge = config.patch_size, config.spatial_merge_size
        self.patches = image_size // self.patch
        super().__init__(stock.language_model, description, self.patches // self.merge)
        self.patch_embedding, self.patch_places = tower.patch_embed.proj, tower.pos_embed
        self.vision = nn.ModuleList(VisionBlock(block) for block in tower.blocks)
        self.merger, self.deep_mergers = tower.merger, tower.deepstack_merger_list
        self.deep_blocks = list(config.deepstack_visual_indexes)
        axis = torch.arange(self.patches)
        cells = torch.stack(torch.meshgrid(axis, axis, indexing="ij"), dim=-1)
        cos, sin = Qwen3VLVisionRotaryEmbedding(config)(self.cos, self._by_token(cells[None])[0])
        self.constants(patch_cos=cos[:, None, None], patch_sin=signed(sin)[:, None, None])

    @staticmethod
    def fit(config: Any, image_size: int) -> int:
        """The nearest image size that the model can take."""
        unit = config.vision_config.patch_size * config.vision_config.spatial_merge_size
        return max(round(image_size / unit), 1) * unit

    def rotary_positions(self, length: int) -> Tensor:
        """M-RoPE's time, row and column. An image takes up as many positions as its grid's side."""
        grid = self.positions.shape[-1]
        cell = torch.arange(grid**2)
        within = torch.stack([torch.zeros_like(cell), cell // grid, cell % grid])
        ids = torch.arange(length).repeat(3, 1)
        for view in self.positions.flatten(1):
            ids[:, view] = ids[:, view[:1]] + within
            ids[:, int(view[-1]) + 1 :] -= grid**2 - grid
        return ids[:, None]

    def see(self, pixels: Tensor) -> list[Tensor]:
        cut = pixels.unflatten(2, (-1, self.patch)).unflatten(1, (-1, self.patch))
        patches = self._by_token(cut.permute(0, 1, 3, 5, 2, 4).flatten(3))
        # The stock Conv3d, which is slow on some GPUs, sees a still image as equal frames.
        weight = self.patch_embedding.weight.sum(2).flatten(1)
        tokens = F.linear(patches, weight, self.patch_embedding.bias) + self._places()
        deep = []
        for number, block in enumerate(self.vision):
            tokens = self.run(block, tokens, self.patch_cos, self.patch_sin)
            if number in self.deep_blocks:
                deep.append(self.deep_mergers[self.deep_blocks.index(number)](tokens))
        return [cells.unflatten(0, (len(pixels), -1)) for cells in (self.merger(tokens), *deep)]

    def blocks(self) -> list[nn.Module]:
        return [*self.vision, *self.layers]

    def _places(self) -> Tensor:
        side = int(self.patch_places.num_embeddings**0.5)
        table = self.patch_places.weight.view(1, side, side, -1).permute(0, 3, 1, 2)
        places = F.interpolate(table, self.patches, mode="bilinear", align_corners=True)
        return self._by_token(places.permute(0, 2, 3, 1))

    def _by_token(self, patches: Tensor) -> Tensor:
        """From image, row, column to a sequence in which each token's patches lie together."""
        split = patches.unflatten(2, (-1, self.merge)).unflatten(1, (-1, self.merge))
        return split.transpose(2, 3).flatten(1, 4)


class VisionBlock(nn.Module):
    """A stock block's own layers, with attention batched over the images."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.norm1, self.norm2, self.mlp = stock.norm1, stock.norm2, stock.mlp
        self.qkv, self.proj, self.heads = stock.attn.qkv, stock.attn.proj, stock.attn.num_heads

    def forward(self, tokens: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        packed = self.qkv(self.norm1(tokens)).unflatten(-1, (3, self.heads, -1))
        pair, value = packed.split([2, 1], dim=2)
        pair = rotate(pair, cos, sin)
        query, key, value = (part.transpose(1, 2) for part in (*pair.unbind(2), value[:, :, 0]))
        tokens = tokens + self.proj(attend(query, key, value))
        return tokens + self.mlp(self.norm2(tokens))
