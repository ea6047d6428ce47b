"""A checkpoint: one safetensors file whose header holds all that is needed to build its policy."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from affordwire.conventions import CONTROL_HZ, IMAGE_CONVENTION, Rendering
from affordwire.errors import AffordwireError
from affordwire.files import atomic
from affordwire.model.config import ModelConfig, NanoConfig
from affordwire.model.network import Network, build

FORMAT_VERSION = 1
WEIGHTS = "model.safetensors"
OPTIMIZER = "optimizer."  # Prefix of the tensors that only resuming reads.


@dataclass(frozen=True)
class Provenance:
    """What a policy was trained on."""

    rendering: Rendering
    simulator: dict[str, str]
    step: int = 0
    fingerprint: str = ""
    """A hash of the weights and the architecture, made when they are written."""


def write_checkpoint(
    path: Path, network: Network, provenance: Provenance, tensors: Mapping[str, Tensor]
) -> None:
    """Write `tensors`, which are the network's whole state and perhaps the optimiser's."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    digest = hashlib.sha256(json.dumps(asdict(network.config)).encode())
    for name in sorted(tensors):
        if not name.startswith(OPTIMIZER):
            digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    header = {
        "format_version": FORMAT_VERSION,
        "model": asdict(network.config),
        "action_scaling": "min-max",
        "image_convention": IMAGE_CONVENTION,
        "control_hz": CONTROL_HZ,
        **asdict(replace(provenance, fingerprint=digest.hexdigest()[:16])),
        "backbone": network.backbone.description,
    }
    try:
        with atomic(path) as scratch:
            scratch.touch()
            usual = (
                scratch.stat().st_mode
            )  # safetensors makes files that only their owner can read.
            save_file(tensors, scratch, {"affordwire": json.dumps(header)})
            scratch.chmod(usual)
    except SafetensorError as error:
        raise AffordwireError(
            f"{path} could not be written ({error}). Earlier checkpoints are intact: free some "
            "space and run the same command again."
        ) from error


def read_checkpoint(source: str | Path) -> tuple[Network, Provenance]:
    path = find_checkpoint(source)
    header = read_header(path)
    model = header["model"]
    config = ModelConfig(**model | {"nano": NanoConfig(**model["nano"])})
    network = build(config, description=header["backbone"])
    network.load_state_dict(read_tensors(path))
    rendering = Rendering(**header["rendering"])
    return network, Provenance(
        rendering, header["simulator"], header["step"], header["fingerprint"]
    )


def read_tensors(path: Path, optimizer: bool = False) -> dict[str, Tensor]:
    """The network's tensors or, if asked, the optimiser's."""
    with safe_open(path, "pt") as file:
        names = [name for name in list(file.keys()) if name.startswith(OPTIMIZER) == optimizer]
        return {name: file.get_tensor(name) for name in names}


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["affordwire"])
    except (SafetensorError, ValueError) as error:
        raise AffordwireError(
            f"{path} is not a whole safetensors file ({error}). Copy or download it again; if it "
            "came from Git, run `git lfs pull`."
        ) from error
    except KeyError:
        raise AffordwireError(
            f"{path} holds another program's weights. Give a run made by `affordwire train`."
        ) from None
    if header["format_version"] > FORMAT_VERSION:
        raise AffordwireError(
            f"{path} has checkpoint format {header['format_version']}, and this affordwire reads "
            f"up to {FORMAT_VERSION}. Upgrade affordwire."
        )
    return header


def find_checkpoint(source: str | Path) -> Path:
    """The file that a run's folder, a file's own path or a Hub id (`owner/name[@rev]`) means."""
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if (path / WEIGHTS).is_file():
        return path / WEIGHTS
    if path.is_dir():
        raise AffordwireError(
            f"{path} has no {WEIGHTS}. Let its training finish, or name a file in its checkpoints/."
        )
    hub = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?:@(.+))?", str(source), re.ASCII)
    if hub is None or path.parent.is_dir():
        raise AffordwireError(f"{path} does not exist. Give a run's folder, or a Hub id.")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(hub[1], WEIGHTS, revision=hub[2]))
    except (OSError, ValueError) as error:
        raise AffordwireError(
            f"{source} is no folder here, and the Hugging Face Hub gave no {WEIGHTS} for it "
            f"({type(error).__name__}). Check the name, the network and `hf auth login`."
        ) from error
