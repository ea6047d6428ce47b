"""How well a backbone finds what the words name, in frames that it was not trained on."""

from collections.abc import Sequence

import numpy as np
import torch

from affordwire.pretraining.batches import collate
from affordwire.pretraining.frames import Frames
from affordwire.pretraining.grounding import Grounding

NEAR_HAND = 0.1
"""Metres within which a thing counts as near the hand."""


@torch.no_grad()
def measure(
    grounding: Grounding, held_out: Sequence[Frames], training: Sequence[Frames]
) -> dict[str, float]:
    """Errors for the first thing that each task's instruction names.

    Pixels are those of the third-person view. The blind guess is the task's median place.
    """
    pixels, blind, metres, distances = [], [], [], []
    for frames, known in zip(held_out, training, strict=True):
        batch = collate(frames, np.zeros(len(frames), int), grounding.backbone)
        places, offsets = (found[:, 0].cpu().numpy() for found in grounding.locate(batch))
        place, offset = frames["named_places"][:, 0, 0, 0], frames["named_offsets"][:, 0, 0]
        usual = np.nanmedian(known["named_places"][:, 0, 0, 0], axis=0)
        side = frames["images"].shape[2]
        pixels += list(side * np.linalg.norm(places[:, 0] - place, axis=1))
        blind += list(side * np.linalg.norm(usual - place, axis=1))
        metres += list(np.linalg.norm(offsets - offset, axis=1))
        distances += list(np.linalg.norm(offset, axis=1))
    near = np.array(distances) <= max(NEAR_HAND, min(distances))
    return {
        "frames": len(pixels),
        "mean_error_px": float(np.nanmean(pixels)),
        "blind_mean_error_px": float(np.nanmean(blind)),
        "median_error_mm": 1000 * float(np.median(metres)),
        "median_error_near_hand_mm": 1000 * float(np.median(np.array(metres)[near])),
    }
