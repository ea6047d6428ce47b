"""Contact sheets that show a LeRobot dataset's labels on its own frames."""

from collections import Counter
from pathlib import Path

from affordwire.data.lerobot.labels import STAGE, VALID
from affordwire.data.lerobot.prepare import stretch
from affordwire.data.lerobot.source import Source
from affordwire.data.overlays import SIZE, shown_frames, write_sheet


def write_overlays(root: Path, out: Path, per_task: int = 1) -> list[Path]:
    """Draw the first `per_task` labelled episodes of each task, as `out/episode_<index>.png`."""
    source, drawn, pictures = Source(root), Counter[str](), []
    cameras = source.features[VALID].names
    for episode in source.episodes:
        if drawn[episode.instruction] >= per_task:
            continue
        if (stages := source.numbers(episode, STAGE)[:, 0]).max() < 0:
            continue
        drawn[episode.instruction] += 1
        frames = shown_frames(stages)
        views = [
            [stretch(one, SIZE) for one in source.images(episode, key, frames)] for key in cameras
        ]
        pictures.append(out / f"episode_{episode.index}.png")
        write_sheet(
            pictures[-1],
            list(zip(*views, strict=True)),
            source.targets(episode, cameras)[frames],
            [f"{frame}: stage {stages[frame]}" for frame in frames],
        )
    return pictures
