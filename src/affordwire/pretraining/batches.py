"""Batches of posed frames. A step's batch follows from the seed alone."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Int

from affordwire.model.nano import Nano
from affordwire.pretraining.frames import Frames
from affordwire.pretraining.grounding import Batch
from affordwire.training.batches import shift_images

SHIFT = 2
"""Pixels by which a frame is moved at most, each way."""
NEW_CAPTIONS = 0.2
"""The share of samples with a made-up instruction in place of the task's own."""


def draw_batch(
    files: Sequence[Frames], backbone: Nano, size: int, random: np.random.Generator
) -> Batch:
    lengths = np.array([len(file) for file in files])
    chosen = random.choice(len(files), size, p=lengths / lengths.sum())
    frames = np.array([files[file][random.integers(lengths[file])] for file in chosen])
    moves = random.integers(-SHIFT, SHIFT + 1, (*frames["images"].shape[:2], 2))
    moved = moves / frames["images"].shape[2]
    frames["images"] = shift_images(frames["images"], moves, SHIFT)
    frames["places"] += moved[:, None]
    frames["named_places"] += moved[:, None, None]
    return collate(frames, (random.random(size) < NEW_CAPTIONS).astype(int), backbone)


def collate(frames: Frames, captions: Int[np.ndarray, " frame"], backbone: Nano) -> Batch:
    """The frames, each with the caption of that number, on the backbone's device."""
    said = np.arange(len(frames)), captions
    arrays = (
        frames["images"],
        backbone.prompts(frames["captions"][said].tolist()).numpy(),
        frames["kinds"],
        frames["places"],
        frames["named_places"][said],
        frames["named_offsets"][said],
    )
    return Batch(*(torch.from_numpy(a.copy()).to(backbone.positions.device) for a in arrays))
