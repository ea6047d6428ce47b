"""An episode's frame file: each frame's views, end to end, as JPEG or as raw bytes."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import simplejpeg
import xxhash
from jaxtyping import Int, UInt8, UInt64

from affordwire.data.manifest import DatasetSettings, damaged
from affordwire.files import atomic

BLANK_BYTES = 4096
"""A disk block. In a frame with no checksum, a run of this many zeros is taken for lost data."""


def frame_file(root: Path, key: str) -> Path:
    return root / "episodes" / f"{key}.frames"


def write_frames(
    path: Path, images: Iterable[UInt8[np.ndarray, "view size size 3"]], settings: DatasetSettings
) -> tuple[Int[np.ndarray, "frame view"], UInt64[np.ndarray, " frame"]]:
    """Write the file, whole or not at all. Returns each view's length and each frame's checksum."""
    sizes, checksums = [], []
    with atomic(path) as scratch, scratch.open("wb") as file:
        for views in images:
            encoded = [encode(view, settings) for view in views]
            stored = b"".join(encoded)
            file.write(stored)
            sizes.append([len(view) for view in encoded])
            checksums.append(xxhash.xxh3_64_intdigest(stored))
    return np.array(sizes), np.array(checksums, "<u8")


def check_length(path: Path, length: int) -> None:
    if not path.is_file():
        raise damaged(path, "it is missing")
    if (found := path.stat().st_size) != length:
        raise damaged(path, f"it has {found} bytes, not {length}")


def check_frames(
    path: Path, sizes: Int[np.ndarray, "frame view"], checksums: UInt64[np.ndarray, " frame"]
) -> None:
    """Read the whole file, and raise unless it is as it was written."""
    lengths = sizes.sum(axis=1).tolist()
    check_length(path, sum(lengths))
    with path.open("rb") as file:
        for length, checksum in zip(lengths, checksums.tolist(), strict=True):
            _check(path, file.read(length), checksum)


def take_checksums(
    path: Path, sizes: Int[np.ndarray, "frame view"], settings: DatasetSettings
) -> UInt64[np.ndarray, " frame"]:
    """Checksums for a file of format 1, which has none, if each of its frames can be read."""
    check_length(path, int(sizes.sum()))
    checksums = []
    with path.open("rb") as file:
        for lengths in sizes.tolist():
            stored = file.read(sum(lengths))
            _views(path, stored, lengths, None, settings)
            checksums.append(xxhash.xxh3_64_intdigest(stored))
    return np.array(checksums, "<u8")


def read_frame(
    path: Path,
    offset: int,
    sizes: Iterable[int],
    checksum: int | None,
    settings: DatasetSettings,
) -> list[UInt8[np.ndarray, "size size 3"]]:
    """One frame's views, checked. `checksum` is None in format 1."""
    lengths = list(map(int, sizes))
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(offset)
            stored = file.read(sum(lengths))
    except FileNotFoundError:
        raise damaged(path, "it is missing") from None
    return _views(path, stored, lengths, checksum, settings)


def encode(image: UInt8[np.ndarray, "size size 3"], settings: DatasetSettings) -> bytes:
    if settings.jpeg_quality is None:
        return image.tobytes()
    return simplejpeg.encode_jpeg(
        np.ascontiguousarray(image), settings.jpeg_quality, colorsubsampling="444", fastdct=False
    )


def decode(stored: bytes, settings: DatasetSettings) -> UInt8[np.ndarray, "size size 3"]:
    size = settings.rendering.size
    if settings.jpeg_quality is None:
        return np.frombuffer(stored, np.uint8).reshape(size, size, 3)
    return simplejpeg.decode_jpeg(stored).reshape(size, size, 3)


def _views(
    path: Path, stored: bytes, sizes: Sequence[int], checksum: int | None, settings: DatasetSettings
) -> list[np.ndarray]:
    if checksum is not None:
        _check(path, stored, checksum)
    elif bytes(min(BLANK_BYTES, *sizes)) in stored:
        raise damaged(path, "a frame is blank")
    try:
        ends = zip(accumulate(sizes), sizes, strict=True)
        return [decode(stored[end - size : end], settings) for end, size in ends]
    except ValueError as error:
        raise damaged(path, error) from error


def _check(path: Path, stored: bytes, checksum: int) -> None:
    if xxhash.xxh3_64_intdigest(stored) != checksum:
        raise damaged(path, "a frame does not match its checksum")
