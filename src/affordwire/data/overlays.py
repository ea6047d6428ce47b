"""Contact sheets that show a demo's labels on its frames."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from affordwire.conventions import VIEWS, Rendering
from affordwire.data.demos import DemoFile, read_demo
from affordwire.data.targets import find_targets
from affordwire.files import atomic
from affordwire.sim.cameras import Cameras
from affordwire.workers import spread

SIZE, COLUMNS, CAPTION, RADIUS = 192, 6, 16, 6


def write_overlays(
    files: Sequence[DemoFile], out: Path, per_file: int = 1, workers: int | None = None
) -> list[Path]:
    """Draw the first `per_file` demos of each file, as `out/<task>-<demo>.png`."""
    jobs, seen = [], Counter[str]()
    for file in files:
        seen[file.task.name] += 1
        copy = f"-{count}" if (count := seen[file.task.name]) > 1 else ""
        jobs += [
            (file, name, f"{file.task.name}{copy}-{name}.png") for name in file.names[:per_file]
        ]
    return sorted(spread(partial(_write_sheet, out), jobs, workers))


def _write_sheet(out: Path, job: tuple[DemoFile, str, str]) -> Path:
    file, name, picture = job
    demo = read_demo(file, name, visuals=True)
    targets = find_targets(demo)
    stages = [np.flatnonzero(targets.stage == stage) for stage in np.unique(targets.stage)]
    each = max(2, COLUMNS // len(stages))
    frames = [int(frame) for stage in stages for frame in np.linspace(stage[0], stage[-1], each)]

    sheet = Image.new("RGB", (SIZE * len(frames), SIZE * len(VIEWS) + CAPTION))
    with closing(Cameras(demo.scene.model, Rendering(SIZE))) as cameras:
        for column, frame in enumerate(frames):
            demo.scene.restore(demo.states[frame])
            for row, image in enumerate(cameras.render(demo.scene)):
                sheet.paste(
                    _ring(image, targets.pixels[frame, row]), (SIZE * column, CAPTION + SIZE * row)
                )
            caption = f"{frame}: {targets.parts[targets.stage[frame]] or 'no contact'}"
            ImageDraw.Draw(sheet).text((SIZE * column + 3, 2), caption)
    with atomic(out / picture) as scratch:
        sheet.save(scratch)
    return out / picture


def _ring(image: np.ndarray, point: np.ndarray) -> Image.Image:
    picture = Image.fromarray(image)
    if (abs(point - 0.5) < 1).all():
        ImageDraw.Draw(picture).circle(
            (point * SIZE - 0.5).tolist(), RADIUS, outline="red", width=2
        )
    return picture
