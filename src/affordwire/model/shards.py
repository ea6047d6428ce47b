"""Tensors in a folder of safetensors files, through torch.distributed.checkpoint (DCP).

Each rank writes its own part, and any number of ranks can read the whole. DCP's safetensors storage
is used because its default one writes pickles.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from torch import Tensor
from torch.distributed import ProcessGroup

from affordwire.model.fingerprint import checksums
from affordwire.model.header import DamagedError

FILE_BYTES = 1 << 29  # The writer holds a file in host memory, so files are kept to about this.


def write_shards(
    folder: Path, tensors: Mapping[str, Tensor], group: ProcessGroup | None
) -> set[str]:
    """Write this rank's part, and return the names of its files. Every rank must call this.

    Args:
        folder: Where all the ranks write.
        tensors: Sharded or replicated. The ranks share out the replicated ones.
        group: The ranks, or None for this process alone.
    """
    file_numbers, total = {}, 0
    for name, tensor in tensors.items():
        file_numbers[name] = 1 + total // FILE_BYTES
        total += tensor.numel() * tensor.element_size()
    writer = _Writer(str(folder), file_numbers, save_distributed=True)
    contiguous = {name: tensor.detach().contiguous() for name, tensor in tensors.items()}
    with _dcp_call():
        dcp.save(contiguous, storage_writer=writer, process_group=group, no_dist=group is None)
    return writer.files


def load_shards(folder: Path, tensors: dict[str, Tensor]) -> None:
    """Fill `tensors` in place. Of a sharded tensor, only this rank's part is read."""
    with _dcp_call():
        dcp.load(tensors, storage_reader=dcp.HuggingFaceStorageReader(str(folder)), no_dist=True)


def read_shards(folder: Path) -> dict[str, Tensor]:
    """Every tensor in the folder, whole."""
    metadata = dcp.HuggingFaceStorageReader(str(folder)).read_metadata()
    stored: dict[str, Any] = metadata.state_dict_metadata
    tensors = {name: torch.empty(it.size, dtype=it.properties.dtype) for name, it in stored.items()}
    load_shards(folder, tensors)
    return tensors


def verify_shards(folder: Path, recorded: Mapping[str, str] | None) -> None:
    """Check a part of a checkpoint against the checksums that its header has for all parts."""
    files = [f"{folder.name}/{file.name}" for file in folder.glob("*.safetensors")]
    found = checksums(folder.parent, files)
    wanted = {n: value for n, value in (recorded or {}).items() if Path(n).parts[0] == folder.name}
    if not wanted or found != wanted:
        name, _ = min(found.items() ^ wanted.items(), default=(folder.name, None))
        raise DamagedError(f"{folder.parent} is damaged ({name} is not as written)")


class _Writer(dcp.HuggingFaceStorageWriter):
    """Notes the files that this rank writes."""

    files: set[str]

    def write_data(self, plan: dcp.SavePlan, planner: dcp.SavePlanner) -> Any:
        results = super().write_data(plan, planner)
        self.files = {result.storage_data.relative_path for result in results.wait()}
        return results


@contextmanager
def _dcp_call() -> Iterator[None]:
    """Raise the error of the first rank that failed, such as a full disk, not DCP's wrapper."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch.distributed is disabled")
        try:
            yield
        except dcp.CheckpointException as error:
            cause, _ = error.failures[min(error.failures)]
            raise cause from None
