"""Finding demo files among what the user names, and saying why other things are not demos."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py

from affordwire.errors import AffordwireError

SUFFIXES = (".hdf5", ".h5")
FETCH = "Use LIBERO's original HDF5 files: `affordwire download` fetches them."
STATELESS = {
    "a LeRobot dataset, or part of one": ("meta/info.json", "*.parquet"),
    "an RLDS dataset": ("dataset_info.json", "*.tfrecord*"),
}
"""Conversions of LIBERO that drop the simulator's state, and the files that give each away."""
FOR_LEROBOT = " `prepare` and `label --join` take a LeRobot dataset by the folder that has meta/."


def find_demo_files(paths: Sequence[Path]) -> list[Path]:
    """Each named file, and the HDF5 files under each named folder, once."""
    if not paths:
        raise AffordwireError("Name at least one demo file, or a folder of them.")
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise AffordwireError(f"{path} does not exist. Name a demo file, or a folder of them.")
        for file in _search(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def shareable(path: Path) -> Path | None:
    """The path as the user named it, or from the working folder. None if it lies elsewhere.

    Tables and datasets are shared, so they hold no absolute path.
    """
    return below(path, Path.cwd()) if path.is_absolute() else path


def below(path: Path, folder: Path) -> Path | None:
    """The way from `folder` down to `path`, if there is one that does not start at the root."""
    real = path.parent.resolve() / path.name
    for inner, outer in (path, folder.absolute()), (real, folder.resolve()):
        if outer != outer.parent and inner.is_relative_to(outer):
            return inner.relative_to(outer)
    return None


@contextmanager
def open_demos(path: Path) -> Iterator[h5py.Group]:
    """The file's `data` group. Whatever goes wrong inside the block is blamed on the file."""
    try:
        with blaming(path):
            if not h5py.is_hdf5(path):
                raise AffordwireError(_what_else(path))
            with h5py.File(path, locking=False) as file:
                if not isinstance(file.get("data"), h5py.Group):
                    raise AffordwireError(f"it has no `data` group, so it holds no demos. {FETCH}")
                yield file["data"]
    except (PermissionError, FileNotFoundError) as error:
        raise AffordwireError(
            f"{path} cannot be read ({os.strerror(error.errno or 0)})."
        ) from error
    except (OSError, KeyError, RuntimeError) as error:  # h5py raises all three for damage.
        raise AffordwireError(
            f"{path} is truncated or damaged ({error}). Download or copy it again."
        ) from error


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Begin the message of an error inside the block with the file's name."""
    try:
        yield
    except AffordwireError as error:
        raise AffordwireError(f"{path}: {error}") from error


def _search(folder: Path) -> list[Path]:
    # Unlike pathlib's, this glob follows linked folders and skips hidden files (macOS's `._*`).
    names = sorted(glob.glob("**", root_dir=folder, recursive=True))  # noqa: PTH207
    files = [folder / name for name in names if name.lower().endswith(SUFFIXES)]
    if files := [file for file in files if not file.is_dir()]:
        return files
    for kind, patterns in STATELESS.items():
        if any(any(folder.rglob(pattern)) for pattern in patterns):
            raise AffordwireError(
                f"{folder} is {kind}, which has no simulator state. {FETCH}"
                + FOR_LEROBOT * ("LeRobot" in kind)
            )
    raise AffordwireError(f"{folder} holds no .hdf5 files. {FETCH}")


def _what_else(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the demos themselves. Run `git lfs pull` beside it."
    for kind, patterns in STATELESS.items():
        if any(map(path.match, patterns)):
            return f"it is part of {kind}, which has no simulator state. {FETCH}"
    return f"it is {'not an HDF5 file' if start else 'empty'}. {FETCH}"
