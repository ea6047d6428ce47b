"""Writing and reading policies.

Final weights are one safetensors file, with the header in its metadata. A training checkpoint is a
folder: the header, and the shards of the weights and of the optimiser's state.
"""

import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor

from affordwire.errors import AffordwireError
from affordwire.files import atomic
from affordwire.model.config import ModelConfig
from affordwire.model.fingerprint import fingerprint
from affordwire.model.header import (
    DamagedError,
    Header,
    Provenance,
    make_header,
    parse_header,
)
from affordwire.model.migration import EARLY_READOUT
from affordwire.model.network import Network, build
from affordwire.model.sources import HEADER, find_checkpoint
from affordwire.model.sources import WEIGHTS as WEIGHTS
from affordwire.model.tensor_file import write_tensors

MODEL, OPTIMIZER = "model", "optimizer"  # The two parts of a training checkpoint.


def write_checkpoint(
    path: Path, network: Network, provenance: Provenance, tensors: Mapping[str, Tensor]
) -> None:
    """Write `tensors`, which are the network's whole state, as one file."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # Hash the header as a reader will find it, with 20.0 where a setting was given as 20.
    header = parse_header(make_header(network, provenance).to_json(), path)
    header = replace(header, fingerprint=fingerprint(header, tensors))
    with atomic(path) as scratch:
        write_tensors(scratch, tensors, {"affordwire": header.to_json()})


def read_checkpoint(source: str | Path) -> tuple[Network, Provenance]:
    """The network that `source` names, and the fingerprint of its tensors as they are now."""
    path = find_checkpoint(source)
    header, tensors = read_header(path), read_tensors(path)
    with ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(fingerprint, header, tensors)
        network = restore_network(path, header, tensors)
    if header.fingerprint not in ("", hashing.result()):
        print(
            f"{path} was changed after it was written, and counts as a new policy. If you did not "
            "edit it, it is damaged.",
            file=sys.stderr,
        )
    kept = {field.name: vars(header)[field.name] for field in fields(Provenance)}
    return network, replace(Provenance(**kept), fingerprint=hashing.result())


def restore_network(path: Path, header: Header, tensors: Mapping[str, Tensor]) -> Network:
    """Build the network of the checkpoint at `path`, and fill it with `tensors`."""
    network = build_described(path, header, header.model)
    wanted = network.state_dict()
    if header.format_version == 1:
        tensors = {"scaling.action_bounds": wanted["scaling.action_bounds"], **tensors}
    if EARLY_READOUT not in tensors:
        wanted.pop(EARLY_READOUT, None)
    if misfit := _misfit(tensors, wanted):
        raise DamagedError(f"{path} does not fit the model in its header: {misfit}")
    network.load_state_dict(tensors)
    return network


def build_described(path: Path, header: Header, config: ModelConfig, seed: int = 0) -> Network:
    """A network with the header's backbone and robot, which reads no other file."""
    if (header.backbone is None) != (config.backbone == "nano"):
        raise DamagedError(f"{path}: its header does not describe its backbone")
    try:
        return build(config, seed, header.backbone, header.embodiment)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # The tokenizer raises plain Exceptions.
        raise DamagedError(
            f"{path}: the model in its header cannot be built ({error!r:.120})"
        ) from error


def read_header(path: Path) -> Header:
    """The header of a checkpoint file or folder."""
    if path.is_dir():
        if not (path / HEADER).is_file():
            raise DamagedError(f"{path} has no {HEADER}")
        return parse_header((path / HEADER).read_bytes(), path)
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except SafetensorError as error:
        raise DamagedError(f"{path} is not a whole safetensors file ({error})") from error
    if "affordwire" not in metadata:
        raise AffordwireError(
            f"{path} holds another program's weights, or lost its metadata in an edit. Give a run "
            "made by `affordwire train`."
        )
    return parse_header(metadata["affordwire"], path)


def read_tensors(path: Path, part: str = MODEL) -> dict[str, Tensor]:
    """The whole tensors of a checkpoint's model or, if asked, of its optimiser."""
    if path.is_dir():
        from affordwire.model.shards import read_shards, verify_shards

        verify_shards(path / part, read_header(path).checksums)
        return read_shards(path / part)
    prefix = f"{OPTIMIZER}."  # A training checkpoint of format 1 has both parts in one file.
    with safe_open(path, "pt") as file:
        names = [n for n in list(file.keys()) if n.startswith(prefix) == (part == OPTIMIZER)]
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}


def _misfit(found: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> str | None:
    if missing := sorted(wanted.keys() - found.keys()):
        return f"it lacks the tensor {missing[0]} ({len(missing)} missing in all)"
    if extra := sorted(found.keys() - wanted.keys()):
        return f"it has the unknown tensor {extra[0]:.80} ({len(extra)} unknown in all)"
    for name, tensor in found.items():
        if tensor.shape != wanted[name].shape:
            return f"{name} has shape {list(tensor.shape)}, not {list(wanted[name].shape)}"
        if tensor.is_floating_point() != wanted[name].is_floating_point():
            return f"{name} is {tensor.dtype}, not {wanted[name].dtype}"
    return None
