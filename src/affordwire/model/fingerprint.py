"""Hashes of policies and files. They tell work apart and show damage, but are no signature."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn
from xxhash import xxh3_64, xxh3_64_hexdigest

from affordwire.model.header import Header
from affordwire.model.migration import OPTIONAL, to_format_1

THREADS = 8
BLOCK = 1 << 22


def fingerprint(header: Header, tensors: Mapping[str, Tensor]) -> str:
    """A hash of all that decides a policy's actions, computed from the tensors themselves."""
    names = sorted(tensors)
    if header.format_version == 1:  # Evaluations of these checkpoints are filed under this hash.
        digest = hashlib.sha256(json.dumps(to_format_1(asdict(header.model))).encode())
        for name in names:
            digest.update(_bytes(tensors[name]))
        return digest.hexdigest()[:16]

    def describe(name: str) -> list[object]:
        tensor = tensors[name]
        return [name, str(tensor.dtype), list(tensor.shape), xxh3_64_hexdigest(_bytes(tensor))]

    with ThreadPoolExecutor(THREADS) as pool:
        described = list(pool.map(describe, names))
    model = asdict(header.model)
    del model["backbone"], model["pretrained"]  # They only say where the first weights came from.
    model = {name: value for name, value in model.items() if name not in OPTIONAL}
    settings = [model, header.backbone, asdict(header.embodiment), asdict(header.rendering)]
    return xxh3_64_hexdigest(json.dumps([settings, described], sort_keys=True).encode())


def hash_weights(network: nn.Module) -> str:
    """A hash of a network's tensors as they are now, on any device."""
    digest = xxh3_64()
    for tensor in network.state_dict().values():
        digest.update(_bytes(tensor.cpu()))
    return digest.hexdigest()


def checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """A hash of each of these files in `folder`."""
    names = sorted(names)
    with ThreadPoolExecutor(THREADS) as pool:
        return dict(zip(names, pool.map(_checksum, (folder / n for n in names)), strict=True))


def _checksum(path: Path) -> str:
    digest = xxh3_64()
    with path.open("rb") as file:
        while block := file.read(BLOCK):
            digest.update(block)
    return digest.hexdigest()


def _bytes(tensor: Tensor) -> memoryview:
    return tensor.reshape(-1).view(torch.uint8).numpy().data
