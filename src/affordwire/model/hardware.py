"""Choosing a device and a precision."""

import torch

from affordwire.errors import AffordwireError
from affordwire.model.config import Precision


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise AffordwireError("PyTorch finds no CUDA GPU. Use --device cpu, or check the driver.")
    return torch.device(name)


def uses_bf16(precision: Precision, device: torch.device) -> bool:
    """Emulated bf16 is many times slower than fp32, so `auto` asks for the instructions."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
