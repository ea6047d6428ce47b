"""Reading the states that a task's trials start from, without running a pickle's code."""

import codecs
import pickle
import zipfile
from collections import OrderedDict
from typing import Any

import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.sim.episode import Task

MAX_STATES_BYTES = 64 << 20
NPZ_MEMBER = "states.npy"
STORAGES = {"DoubleStorage": np.dtype("<f8"), "FloatStorage": np.dtype("<f4")}


def init_states(task: Task) -> Float[np.ndarray, "trial state"]:
    """The task's states: time, joint positions and joint velocities, a row for each trial.

    The file is what `torch.save` writes for an array, a tensor, or a list of either or of lists.
    It may also be what `numpy.savez` writes for one array called `states`.

    Raises:
        AffordwireError: If the file is missing, or holds anything else.
    """
    path = task.init_states
    if path is None or not path.is_file():
        raise AffordwireError(
            f"{task.name} has no init states at {path}. Use --fresh-scenes to sample its scenes."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_STATES_BYTES:
                raise ValueError("it is over the limit of 64 MiB")
            if archive.namelist() == [NPZ_MEMBER]:
                return _table(np.lib.format.read_array(archive.open(NPZ_MEMBER)))
            return _table(_ArrayUnpickler(archive).load())
    except Exception as error:  # A damaged pickle can raise anything.
        raise AffordwireError(
            f"{path} does not hold init states ({error}). Write an array with torch.save, in "
            "its default zip format."
        ) from error


def _table(content: Any) -> Float[np.ndarray, "trial state"]:
    if not isinstance(content, list | tuple | np.ndarray):
        raise ValueError(f"it holds a {type(content).__name__}")
    if not len(content):
        raise ValueError("it is empty")
    rows = [content] if np.isscalar(content[0]) else content
    if len(rows) * max(len(rows[0]), 1) * 8 > MAX_STATES_BYTES:
        raise ValueError("it is over the limit of 64 MiB")
    if len(set(map(len, rows))) > 1:
        raise ValueError("its states differ in length")
    states = np.stack([np.fromiter(row, np.float64) for row in rows])
    if not (finite := np.isfinite(states).all(axis=1)).all():
        raise ValueError(f"state {finite.argmin()} holds NaN or infinity")
    return states


class _ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and nothing else. A tensor becomes an array, with no need of torch."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        members = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        if not members:
            raise ValueError("it has no data.pkl")
        super().__init__(archive.open(members[0]))
        self._archive, self._folder = archive, members[0].removesuffix(".pkl")
        self._storages: dict[str, np.ndarray] = {}

    def find_class(self, module: str, name: str) -> Any:
        match module.replace("numpy.core", "numpy._core"), name:
            case ("numpy._core.multiarray", "_reconstruct"):
                return lambda *_: np.empty(0)
            case ("numpy._core.multiarray", "scalar"):
                return lambda dtype, data: np.frombuffer(data, dtype)[0]
            case ("numpy._core.numeric", "_frombuffer"):
                return _array
            case ("numpy", "ndarray"):
                return None  # Only `_reconstruct` is given it.
            case ("numpy", "dtype"):
                return np.dtype
            case ("_codecs", "encode"):
                return codecs.encode
            case ("torch._utils", "_rebuild_tensor_v2"):
                return _tensor
            case ("torch", storage) if storage in STORAGES:
                return STORAGES[storage]
            case ("collections", "OrderedDict"):
                return OrderedDict
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")

    def persistent_load(self, pid: Any) -> np.ndarray:
        _, dtype, key, *_ = pid
        if key not in self._storages:
            self._storages[key] = np.frombuffer(self._archive.read(f"{self._folder}/{key}"), dtype)
        return self._storages[key]


def _array(data: bytes, dtype: np.dtype, shape: tuple, order: Any) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape, order=order)


def _tensor(storage: np.ndarray, offset: int, shape: tuple, strides: tuple, *_: Any) -> np.ndarray:
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [n * size for n in strides])
