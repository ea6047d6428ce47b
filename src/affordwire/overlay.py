"""Pictures and videos of heatmaps laid over the camera views."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe
from jaxtyping import Float, UInt8
from PIL import Image

from affordwire.files import atomic

RED = (255, 24, 24)
OPACITY = 0.85
FAINTEST_PEAK = 0.25


def overlay(
    images: UInt8[np.ndarray, "view size size 3"],
    heatmaps: Float[np.ndarray, "view cells cells"] | None = None,
    side: int = 256,
) -> Image.Image:
    """The views side by side, each under its heatmap in red.

    Each map is scaled to its own peak, unless that is so low that the map says "not in view".
    """
    picture = Image.new("RGB", (side * len(images), side))
    for view, image in enumerate(images):
        corner = side * view, 0
        picture.paste(Image.fromarray(image).resize((side, side), Image.Resampling.BICUBIC), corner)
        if heatmaps is not None:
            heat = heatmaps[view] / max(heatmaps[view].max(), FAINTEST_PEAK)
            mask = Image.fromarray((255 * OPACITY * heat.clip(0, 1)).astype(np.uint8))
            picture.paste(RED, corner, mask.resize((side, side), Image.Resampling.BICUBIC))
    return picture


def filmstrip(frames: Sequence[Image.Image]) -> Image.Image:
    """The frames from left to right, with a row for each view."""
    side = frames[0].height
    strip = Image.new("RGB", (side * len(frames), frames[0].width))
    for column, frame in enumerate(frames):
        for offset in range(0, frame.width, side):
            strip.paste(frame.crop((offset, 0, offset + side, side)), (side * column, offset))
    return strip


def write_video(path: Path, frames: Sequence[Image.Image], fps: float) -> None:
    """Write H.264 in an MP4 file, which every browser plays."""
    width, height = frames[0].size
    source = f"-v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -"
    codec = "-c:v libx264 -pix_fmt yuv420p -crf 26 -preset veryfast -threads 1 -movflags +faststart"
    with atomic(path) as scratch:
        command = [get_ffmpeg_exe(), *source.split(), *codec.split(), f"file:{scratch}"]
        pixels = b"".join(frame.tobytes() for frame in frames)
        ffmpeg = subprocess.run(command, input=pixels, capture_output=True)
        if ffmpeg.returncode:
            raise OSError(
                f"ffmpeg could not write {path}: {ffmpeg.stderr.decode(errors='replace')}"
            )
