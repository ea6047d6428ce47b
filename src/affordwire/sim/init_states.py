"""Reading the states that a task's trials start from."""

import codecs
import pickle
import zipfile
from typing import Any

import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.sim.episode import Task


def init_states(task: Task) -> Float[np.ndarray, "trial state"]:
    path = task.init_states
    if path is None or not path.is_file():
        raise AffordwireError(
            f"{task.name} has no init states at {path}. Use --fresh-scenes to sample its scenes."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            member = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            return np.asarray(_ArrayUnpickler(archive.open(member)).load(), dtype=np.float64)
    except (zipfile.BadZipFile, StopIteration, pickle.UnpicklingError, ValueError) as error:
        raise AffordwireError(
            f"{path} does not hold init states ({error}). Write a NumPy array with torch.save."
        ) from error


class _ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case ("numpy.core.multiarray" | "numpy._core.multiarray", "_reconstruct"):
                return np.empty(0).__reduce__()[0]
            case ("numpy", "ndarray" | "dtype"):
                return getattr(np, name)
            case ("_codecs", "encode"):
                return codecs.encode
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")
