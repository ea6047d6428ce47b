"""Numba's compiler, with a cache on disk that works in a read-only install.

Importing this module chooses the cache's folder, also for robosuite's own compiled functions.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numba
from numba.misc.appdirs import AppDirs

PRIVATE = 0o700
WITHOUT_REFERENCE_COUNTS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

Record: TypeAlias = Any
"""One element of a structured array. In compiled code its fields are attributes."""
Scalar: TypeAlias = Any
"""A number whose width matters, such as `np.uint64`. Numba infers its type."""


def jit(function: Callable[..., Any]) -> Any:
    """Compile `function` at its first call. It divides by zero as NumPy does, without raising.

    Numba renews its cache only when the function's own file changes, so keep the compiled
    functions that it calls in that file.
    """
    return numba.njit(function, cache=True, error_model="numpy")


def kernel(function: Callable[..., Any]) -> Any:
    """Like `jit`, for a function that allocates no arrays and so needs no reference counting."""
    return numba.njit(function, cache=True, **WITHOUT_REFERENCE_COUNTS)


def inline(function: Callable[..., Any]) -> Any:
    """A small helper of a `kernel`, compiled into each caller."""
    return numba.njit(function, forceinline=True, **WITHOUT_REFERENCE_COUNTS)


def _writable(folder: str) -> bool:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _private_folder() -> str:
    """A temporary folder that only this user can write, as the cache holds code."""
    folder = Path(tempfile.gettempdir(), f"affordwire-numba-{os.getuid()}")
    folder.mkdir(PRIVATE, exist_ok=True)
    status = folder.lstat()
    if status.st_uid == os.getuid() and status.st_mode & 0o777 == PRIVATE:
        return str(folder)
    return tempfile.mkdtemp(prefix="affordwire-numba-")


def _choose_cache() -> None:
    """Numba tries NUMBA_CACHE_DIR, the source's folder and the home folder. Add a fourth."""
    folders = os.environ.get("NUMBA_CACHE_DIR"), AppDirs("numba", appauthor=False).user_cache_dir
    if not any(_writable(folder) for folder in folders if folder):
        os.environ["NUMBA_CACHE_DIR"] = _private_folder()
        numba.config.reload_config()


_choose_cache()
