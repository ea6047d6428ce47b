"""Writing one safetensors file."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from affordwire.errors import AffordwireError


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    """Write contiguous CPU tensors, without a copy in memory."""
    path.touch()
    usual_mode = path.stat().st_mode
    try:
        save_file(dict(tensors), path, metadata)
    except SafetensorError as error:
        raise AffordwireError(
            f"{path} could not be written ({error}). Earlier checkpoints are intact: free some "
            "space and run the same command again."
        ) from error
    path.chmod(usual_mode)  # safetensors makes files that only their owner can read.
