"""Whether the head's peak follows the instruction, when nothing else changes."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from affordwire.files import atomic
from affordwire.model.heatmap import peaks
from affordwire.overlay import overlay
from affordwire.study.cells import InstructionSwaps, instruction_picture
from affordwire.study.results import APART, NEAR
from affordwire.study.scenes import Scenes

MAX_PICTURES = 10


def instruction_swaps(
    scenes: Scenes, heatmaps: Float[np.ndarray, "question y x"], pictures: Path | None = None
) -> InstructionSwaps | None:
    """Compare the third-person heatmap of each question with that of its frame's own instruction.

    Where the other instruction names another target, the peak should end nearer to that one. Where
    it names the same one, the peak should stay.
    """
    points, own = peaks(heatmaps).numpy(), np.flatnonzero(scenes.own)[scenes.frames]
    change, shift, to_new, to_old = np.linalg.norm(
        [
            scenes.targets - scenes.targets[own],
            points - points[own],
            points - scenes.targets,
            points - scenes.targets[own],
        ],
        axis=-1,
    )
    differs, same = change > APART, (change < NEAR) & ~scenes.own
    if not differs.any():
        return None
    frame, size = scenes.frames[differs][0], scenes.images.shape[2]
    shown = np.flatnonzero(scenes.frames == frame)[: MAX_PICTURES if pictures else 0]
    for index, question in enumerate(shown):
        assert pictures is not None
        with atomic(instruction_picture(pictures, index)) as scratch:
            overlay(scenes.images[frame, :1], heatmaps[question, None]).save(scratch, quality=85)
    return InstructionSwaps(
        swaps=int(differs.sum()),
        followed=float(np.mean((to_new < to_old)[differs])),
        moved_pixels=size * float(np.median(shift[differs])),
        control_pixels=size * float(np.median(shift[same])) if same.any() else None,
        pictured=[scenes.instructions[question] for question in shown],
    )
