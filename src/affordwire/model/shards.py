"""Tensors in a folder of safetensors files, through torch.distributed.checkpoint (DCP).

Each rank writes its own part, and any number of ranks can read the whole. DCP's safetensors storage
is used because its default one writes pickles.
"""

import json
import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from torch import Tensor
from torch.distributed import ProcessGroup
from torch.futures import Future

from affordwire.model.fingerprint import checksums
from affordwire.model.header import DamagedError
from affordwire.model.tensor_file import write_tensors

FILE_BYTES = 1 << 29  # Of whole tensors in a file, roughly. A file passes through host memory.


def write_shards(
    folder: Path, tensors: Mapping[str, Tensor], group: ProcessGroup | None
) -> list[str]:
    """Write this rank's part, and return the names of its files. Every rank must call this.

    Args:
        folder: Where all the ranks write.
        tensors: Sharded or replicated. The ranks share out the replicated ones.
        group: The ranks, or None for this process alone.
    """
    writer = _Writer(folder, group.rank() if group else 0)
    with _dcp_call():
        dcp.save(dict(tensors), storage_writer=writer, process_group=group, no_dist=group is None)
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
    """Writes the same files as its base, which first copies each of them in memory."""

    def __init__(self, folder: Path, rank: int) -> None:
        super().__init__(str(folder), save_distributed=True)
        self._folder, self._rank = folder, rank
        self.files: list[str] = []

    def write_data(self, plan: dcp.SavePlan, planner: dcp.SavePlanner) -> Future[Any]:
        for number, items in enumerate(_fill_files(plan.items)):
            tensors, places = {}, {}
            for item in items:
                shard: Any = planner.resolve_data(item)
                tensors[item.index.fqn] = shard.detach().cpu().contiguous()
                places[item.index.fqn] = {"saved_offsets": item.tensor_data.chunk.offsets}
            self.files.append(f"rank-{self._rank:05}-{number:05}.safetensors")
            metadata = {"DCP_SHARDING_INFO": json.dumps(places)}
            write_tensors(self._folder / self.files[-1], tensors, metadata)
        for name in self.files:  # Last, so that the disk works while the next file is made.
            with (self._folder / name).open("rb") as file:
                os.fsync(file.fileno())
        done: Future[Any] = Future()
        done.set_result([])
        return done


def _fill_files(items: list[dcp.WriteItem]) -> list[list[Any]]:
    files: dict[int, list[Any]] = defaultdict(list)
    total = 0
    for item in items:
        files[total // FILE_BYTES].append(item)
        total += item.tensor_storage_size() or 0
    return list(files.values())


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
