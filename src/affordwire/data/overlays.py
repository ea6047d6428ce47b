"""Contact sheets that show a demo's labels on its frames."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from affordwire.conventions import Rendering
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
    frames, images = shown_frames(targets.stage), []
    with closing(Cameras(demo.scene.model, Rendering(SIZE))) as cameras:
        for frame in frames:
            demo.scene.restore(demo.states[frame])
            images.append(cameras.render(demo.scene))
    captions = [f"{n}: {targets.parts[targets.stage[n]] or 'no contact'}" for n in frames]
    write_sheet(out / picture, images, targets.pixels[frames], captions)
    return out / picture


def shown_frames(stage: np.ndarray) -> list[int]:
    """The first and the last frame of each stage, and some between them."""
    stages = [np.flatnonzero(stage == one) for one in np.unique(stage)]
    each = max(2, COLUMNS // len(stages))
    return sorted(int(frame) for one in stages for frame in np.linspace(one[0], one[-1], each))


def write_sheet(path: Path, images: Sequence, targets: np.ndarray, captions: Sequence[str]) -> None:
    """A column for each frame, with a ring at the target in each of its views."""
    sheet = Image.new("RGB", (SIZE * len(images), SIZE * len(images[0]) + CAPTION))
    for column, (views, points, caption) in enumerate(zip(images, targets, captions, strict=True)):
        for row, pair in enumerate(zip(views, points, strict=True)):
            sheet.paste(_ring(*pair), (SIZE * column, CAPTION + SIZE * row))
        ImageDraw.Draw(sheet).text((SIZE * column + 3, 2), caption)
    with atomic(path) as scratch:
        sheet.save(scratch)


def _ring(image: np.ndarray, point: np.ndarray) -> Image.Image:
    picture = Image.fromarray(image)
    if (abs(point - 0.5) < 1).all():
        ImageDraw.Draw(picture).circle(
            (point * SIZE - 0.5).tolist(), RADIUS, outline="red", width=2
        )
    return picture
