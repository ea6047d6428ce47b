"""`dataset.json`: what a dataset holds, and how it was made."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from affordwire.conventions import Rendering
from affordwire.data.lerobot import is_lerobot_dataset
from affordwire.embodiment import PANDA, Embodiment
from affordwire.errors import AffordwireError
from affordwire.files import read_json, validate, write_json

FORMAT_VERSION = 2
MANIFEST = "dataset.json"
PREPARE_AGAIN = "Run `affordwire prepare` with this --out again: it remakes only what is damaged."


@dataclass(frozen=True)
class DatasetSettings:
    """How demonstrations become a training set."""

    rendering: Rendering
    jpeg_quality: int | None
    """JPEG quality of the stored frames, from 1 to 100. None stores them losslessly."""
    frame_stride: int = 1
    """Render and train on every n-th frame. Action chunks still hold every step."""
    per_task: int | None = None
    """Use only the first n demos of each task."""


@dataclass(frozen=True)
class EpisodeInfo:
    """Where an episode came from. `key` names its files."""

    key: str
    suite: str
    task: str
    instruction: str
    source: str
    demo: str


@dataclass(frozen=True)
class Manifest:
    format_version: int
    image_convention: str
    settings: DatasetSettings
    embodiment: Embodiment
    simulator: dict[str, str]
    renderer: str | None
    assets: str | None
    label_version: int
    fingerprint: str
    tables: dict[str, str]
    """The checksum of each table, by its file's name. Format 1 has none."""
    episodes: list[EpisodeInfo]


IMPLIED_BY_FORMAT_1 = {
    "embodiment": asdict(PANDA),
    "renderer": None,
    "assets": None,
    "label_version": 1,
    "tables": {},
}


class LaterFormat(AffordwireError):
    """A file from a newer affordwire, which must be neither read nor replaced."""


def read_manifest(root: Path) -> Manifest:
    path = root / MANIFEST
    if is_lerobot_dataset(root):
        raise AffordwireError(
            f"{root} is a LeRobot dataset. Give it to `affordwire prepare` first."
        )
    if not path.is_file():
        raise AffordwireError(
            f"{root} is not a finished dataset: it has no {MANIFEST}. "
            "Run `affordwire prepare` with this --out; it resumes where it stopped."
        )
    content = read_record(path)
    if content.get("format_version") == 1:
        return validate(Manifest, IMPLIED_BY_FORMAT_1 | content, path, PREPARE_AGAIN)
    checksum = content.pop("checksum", None)
    manifest = validate(Manifest, content, path, PREPARE_AGAIN)
    if checksum != json_checksum(content):
        raise damaged(path, "it was changed after it was written")
    return manifest


def write_manifest(root: Path, manifest: Manifest) -> None:
    content = asdict(manifest)
    write_json(root / MANIFEST, content | {"checksum": json_checksum(content)})


def read_record(path: Path) -> dict[str, Any]:
    """The JSON object in one of a dataset's files, unless it is of a later format."""
    content = validate(dict, read_json(path, PREPARE_AGAIN), path, PREPARE_AGAIN)
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise LaterFormat(
            f"{path.parent} has dataset format {version}, and this affordwire reads up to "
            f"{FORMAT_VERSION}. Upgrade affordwire, or prepare the dataset in another folder."
        )
    return content


def fingerprint(manifest: Manifest, frames: np.ndarray, actions: np.ndarray) -> str:
    """The name by which a training run knows its data.

    With an unknown renderer this is format 1's hash, so that an upgraded dataset keeps its runs.
    """
    instructions = [episode.instruction for episode in manifest.episodes]
    described: list[Any] = [asdict(manifest.settings), instructions]
    if manifest.renderer is not None:
        # The tables say nothing of the pixels. The keys stand for the scenes that were drawn.
        keys = [episode.key for episode in manifest.episodes]
        described.append([manifest.renderer, manifest.assets, keys])
    digest = hashlib.sha256(json.dumps(described).encode())
    digest.update(frames.data)
    digest.update(actions.data)
    return digest.hexdigest()[:16]


def json_checksum(content: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(content, sort_keys=True).encode())


def array_checksum(array: np.ndarray) -> str:
    digest = xxhash.xxh3_64(f"{array.dtype.descr} {array.shape}".encode())
    digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def damaged(path: Path, cause: object) -> AffordwireError:
    return AffordwireError(f"{path} is damaged ({cause}). {PREPARE_AGAIN}")


@contextmanager
def reading_arrays(path: Path) -> Iterator[None]:
    """Report a failure to read one of NumPy's files as damage."""
    try:
        yield
    except (AffordwireError, PermissionError):
        raise
    except FileNotFoundError:
        raise damaged(path, "it is missing") from None
    except Exception as error:  # NumPy parses headers as Python, which can fail in many ways.
        raise damaged(path, error) from error
